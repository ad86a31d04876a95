"""The same traffic from several back ends, in a store."""

import json

import exports
import pytest
from exports import read, scenario

import appalens
from appalens.ingest.formats.readers import NotTelemetry

IDS = ["service_name", "trace_id", "span_id", "appa_event_name"]
WRITERS = {
    "labels dropped": lambda traffic: exports.logcli(
        traffic, dropped=[*IDS, "appa_report_id", "appa_outcome"]
    ),
    "debug": exports.debug_text,
    "logcli": lambda traffic: exports.logcli(traffic, dropped=["service_name"]),
    "spreadsheet": lambda traffic: exports.grafana_csv(traffic, ";", "spreadsheet"),
    "zipkin": exports.zipkin,
    "loki": exports.loki,
    "jaeger": exports.jaeger,
    "grafana trace": exports.grafana_trace,
    "tempo": exports.tempo_v2,
    "yell": lambda _: json.dumps(
        {"schema": "openappa.yell.v1", "report_id": "r1", "message": exports.MESSAGE}
    ),
}
OUTCOMES = "SELECT outcome, count(*) FROM checks WHERE trace_id NOT LIKE '0deb70c0%' GROUP BY 1 ORDER BY 1"
TWO_AND_TWO = [("allowed", 2), ("denied", 2)]
REFUSED = {
    "js-console": "JavaScript SDK",
    "python-console": "Python SDK",
    "prometheus/query-p95": r"rate\(\)",
}


def rows(lens, query):
    return lens.sql(query).rows()


def test_all_together_in_any_order(tmp_path):
    paths = [tmp_path / f"{name} é" for name in WRITERS]
    for path, write in zip(paths, WRITERS.values(), strict=True):
        path.write_bytes(write(scenario()).encode())
    stores = []
    for number, imports in enumerate([[paths[:3], paths[3:]], [paths[:0:-1], paths[:1]]]):
        lens = appalens.open(tmp_path / f"{number}.duckdb")
        for files in imports:
            lens.ingest(*files)
        stores.append(rows(lens, "FROM checks ORDER BY time"))
        assert rows(lens, OUTCOMES) == TWO_AND_TWO
        assert rows(lens, "SELECT report_id, snapshot FROM reports") == [("r1", "complete")]
        assert rows(lens, """
            SELECT format, count(*)
            FROM (SELECT origin_id FROM raw_spans UNION ALL SELECT origin_id FROM raw_logs)
            JOIN raw_origins USING (origin_id) GROUP BY 1 ORDER BY 1
        """) == [("loki-json", 9), ("tempo-v2", 6)]  # fmt: skip
    assert stores[0] == stores[1]


def test_a_histogram_queried_in_parts_and_also_scraped_counts_once(lens, tmp_path):
    name, labels = "appa_policy_check_duration_seconds", {"outcome": "denied", "job": "gate"}
    for part, series in {
        "count": [({}, 5)],
        "bucket": [({"le": "1"}, 5), ({"le": "+Inf"}, 5)],
        "sum": [({}, 2)],
    }.items():
        result = [
            {"metric": {"__name__": f"{name}_{part}"} | labels | le, "value": [1790000000, str(n)]}
            for le, n in series
        ]
        (tmp_path / f"{part}.json").write_text(
            json.dumps({"data": {"resultType": "vector", "result": result}})
        )
    (tmp_path / "scrape.txt").write_text(f'{name}_bucket{{outcome="denied",le="+Inf"}} 5\n')
    lens.ingest(*tmp_path.glob("*.*"))
    assert lens.latency().select("checks", "p95_s", "source").rows() == [(5, 0.95, "metrics")]


@pytest.mark.parametrize("folder", ["backends", "otlp-public"])
def test_each_sample_gives_its_count_or_a_message(samples, lens, folder):
    listed = json.loads((samples / folder / "expected.json").read_text())
    loaded = {row["file"]: row for row in lens.ingest(samples / folder).to_dicts()}
    for name, expected in listed.get("files", listed).items():
        row = loaded[str(samples / folder / name)]
        if cause := next((cause for start, cause in REFUSED.items() if name.startswith(start)), None):
            with pytest.raises(NotTelemetry, match=cause):
                read((samples / folder / name).read_bytes())
            assert row["status"] == "skipped"
        elif "samples" in expected:
            assert f"read {expected['samples']} samples of {expected['series']} series" in row["note"]
        else:
            counts = (expected["spans"], expected["log_records"], expected["metric_points"])
            assert (row["spans"], row["logs"], row["metric_points"]) == counts, name
        assert not row["rejected"], name
    if folder == "backends":
        assert rows(lens, OUTCOMES) == TWO_AND_TWO
        assert rows(lens, "SELECT count(*) FROM logs") == [(9,)]
        assert rows(lens, "SELECT document FROM reports") == [(listed["scenario"]["report_1"]["text"],)]


@pytest.mark.parametrize(
    "name",
    ["jaeger/search.json", "python-zipkin", "logcli/default-flags.jsonl", "logcli/small-batches.jsonl",
     "prometheus/exposition.txt", "prometheus/query-raw-samples.json",
     "prometheus/query_range-histogram.json", "prometheus"],
)  # fmt: skip
def test_each_sample_format_alone_gives_two_allowed_and_two_denied(samples, lens, name):
    lens.ingest(samples / "backends" / name)
    assert lens.denials().select("allowed", "denied").rows() == [(2, 2)]
