"""Totals of metric points. Times are seconds from the start; each instrument shows one rule."""

import json
from datetime import datetime, timedelta

import pytest
from telemetry import START_NS, attributes, request

import appalens
from appalens.analysis.appa_metrics import EXTERNALS, check_latency, check_totals, counter_totals
from appalens.analysis.scope import Scope
from appalens.errors import UsageError

DAY = 86400
START = datetime(2026, 9, 21, 14, 13, 20)


def point(start, time, labels=None, **fields):
    times = {"startTimeUnixNano": start, "timeUnixNano": time}
    stamps = {key: str(START_NS + seconds * 10**9) for key, seconds in times.items() if seconds is not None}
    return stamps | {"attributes": attributes(labels or {})} | fields


def instrument(name, kind, points, temporality=2, **fields):
    return {"name": name, kind: {"aggregationTemporality": temporality, "dataPoints": points, **fields}}


def counter(name, *points, temporality=2, monotonic=True, labels=None):
    points = [point(start, time, labels, asDouble=value) for start, time, value in points]
    return instrument(name, "sum", points, temporality, isMonotonic=monotonic)


def histogram(name, *points, bounds=(1, 2), temporality=2, labels=None):
    points = [
        point(start, time, labels, count=sum(counts), sum=total, explicitBounds=bounds, bucketCounts=counts)
        for start, time, counts, total in points
    ]
    return instrument(name, "histogram", points, temporality)


def exponential(time, scale, offset, counts):
    return point(0, time, count=sum(counts), scale=scale, positive={"offset": offset, "bucketCounts": counts})


def summary(start, time, count, median):
    return point(start, time, count=count, sum=count * 2, quantileValues=[{"quantile": 0.5, "value": median}])


INSTRUMENTS = [
    counter("restart", (0, 10, 2), (0, 20, 5), (0, 30, 5), (DAY, DAY + 10, 7), (DAY, DAY + 20, 8)),
    counter("parallel", (0, 10, 100), (1, 11, 1), (0, 20, 110), (1, 21, 3)),
    counter("delta", (0, 10, 2), (10, 20, 5), (20, 30, 5), temporality=1),
    counter("delta up and down", (0, 10, 5), (10, 20, -2), temporality=1, monotonic=False),
    counter("unknown, one start", (0, 10, 2), (0, 20, 5), temporality=0),
    counter("unknown, own starts", (0, 10, 2), (10, 20, 5), temporality=0),
    counter("start is time", (10, 10, 100), (10, 20, 104)),
    counter("no start", (None, 10, 4), (None, 20, 9), (None, 30, 2), (None, 40, 3)),
    counter("not a number", (0, 10, 4), (0, 20, "NaN"), (0, 30, 6)),
    instrument("no value", "sum", [point(0, 10, asInt=4), point(0, 20, asInt=0, flags=1),
                                   point(0, 30, asInt=6)], isMonotonic=True),
    counter("long running", (-DAY, 10, 1000), (-DAY, 20, 1003)),
    counter("long running", (-DAY, 20, 2), labels={"appears": "later"}),
    counter("level", (0, 10, 9), (0, 20, 4), monotonic=False),
    instrument("gauge", "gauge", [point(None, 20, asInt=3), point(None, 10, asInt=8)]),
    histogram("buckets", (0, 10, [8, 0, 0], 4), (0, 20, [8, 4, 0], 10), (25, 30, [0, 8, 0], 12)),
    histogram("buckets fall", (None, 10, [3, 0, 0], 1), (None, 20, [0, 4, 0], 6)),
    histogram("delta buckets", (0, 10, [2, 0, 0], 1), (10, 20, [2, 4, 0], 7), temporality=1),
    histogram("new bounds", (0, 10, [1, 0, 0], 1)),
    histogram("new bounds", (20, 30, [1, 0, 0], 2), bounds=(5, 6)),
    # Two each in (1/2, 1/√2] and (1/√2, 1]; then, at half the resolution, four more in (2, 4].
    instrument("rescaled", "exponentialHistogram",
               [exponential(10, 1, -2, [2, 2]), exponential(20, 0, -1, [4, 0, 4])]),
    instrument("summary", "summary", [summary(0, 10, 3, 1.5), summary(0, 20, 5, 2.5)]),
    instrument("two summaries", "summary", [summary(0, 10, 3, 1.5), summary(1, 20, 5, 2.5)]),
    counter("appa.policy.decisions", (0, 10, 5), (0, DAY, 16), labels={"outcome": "allowed"}),
    counter("appa.policy.decisions", (0, DAY, 2), labels={"outcome": "denied"}),
    histogram("appa.policy.check.duration", (0, 10, [5, 0, 0], 1), (0, DAY, [16, 0, 0], 2),
              labels={"outcome": "allowed"}),
    histogram("appa.policy.check.duration", (0, DAY, [2, 0, 0], 1), labels={"outcome": "denied"}),
    histogram("appa.policy.check.duration", (0, DAY, [0, 2, 0], 3), labels={"outcome": "error"}),
    counter("appa.external.calls", (0, 10, 3), labels={"role": "annotator", "outcome": "answered"}),
    counter("appa.external.calls", (0, 10, 4), labels={"role": "authority", "outcome": "answered"}),
]  # fmt: skip


@pytest.fixture(scope="module")
def lens(tmp_path_factory):
    folder = tmp_path_factory.mktemp("metrics")
    (folder / "metrics.jsonl").write_text(f"{json.dumps(request('Metrics', INSTRUMENTS))}\n" * 2)
    lens = appalens.open(folder / "store.duckdb")
    lens.ingest(folder / "metrics.jsonl")
    return lens


@pytest.fixture(scope="module")
def rows(lens):
    return lens.metrics(by="name").rows_by_key("name", named=True, unique=True)


def test_counters(rows):
    expected = {
        "restart": 13, "parallel": 113, "delta": 12, "delta up and down": 3, "unknown, one start": 5,
        "unknown, own starts": 7, "start is time": 4, "no start": 12, "not a number": 6, "no value": 6,
    }  # fmt: skip
    assert {name: rows[name]["total"] for name in expected} == expected


def test_levels_have_a_last_value_and_no_total(rows):
    assert [(rows[name]["last"], rows[name]["total"]) for name in ("level", "gauge")] == [
        (4, None),
        (3, None),
    ]


def test_what_a_process_counted_before_the_files_is_set_apart(lens):
    found = lens.metrics("long running")
    assert found.select("attributes", "total", "total_in_files").rows() == [
        ("", 1003, 3),
        ("appears=later", 2, 2),
    ]
    assert "from the start of each process" in found.notes[0]


def test_what_was_counted_before_the_files_is_in_no_period(lens, tmp_path):
    assert lens.metrics("long running", since=START)["total"].to_list() == [3, 2]

    def series(name, first_s, *values):
        samples = [[START_NS // 10**9 + first_s + 60 * n, str(value)] for n, value in enumerate(values)]
        return {"metric": {"__name__": name, "job": "gate"}, "values": samples}

    result = [series("old_total", 0, 5000, 5004, 5010), series("new_total", 60, 1, 3)]
    (tmp_path / "query.json").write_text(json.dumps({"data": {"resultType": "matrix", "result": result}}))
    scraped = appalens.open(tmp_path / "store.duckdb")
    scraped.ingest(tmp_path / "query.json")
    assert scraped.metrics(by="day").select("name", "day", "total").rows() == [
        ("new_total", START.date(), 3),
        ("old_total", START.date(), 10),
        ("old_total", None, 5000),
    ]


def test_periods_select_increments(lens):
    assert lens.metrics("restart", since=START + timedelta(seconds=15))["total"].item() == 11
    assert lens.metrics("restart", until=START + timedelta(seconds=20))["total"].item() == 2
    assert lens.metrics("restart", by="day")["total"].to_list() == [5, 8]
    assert lens.metrics("restart", service="another").is_empty()


def test_histograms_are_differenced_bucket_by_bucket(lens, rows):
    def figures(row):
        return row["total"], row["sum"], row["p50"], row["p50_low"], row["p50_high"]

    assert figures(rows["buckets"]) == (20, 22, pytest.approx(1 + 2 / 12), 1, 2)
    assert figures(rows["buckets fall"]) == (7, 7, 1.125, 1, 2)
    assert figures(rows["delta buckets"]) == (8, 8, 1, 0, 1)
    assert figures(rows["new bounds"]) == (2, 3, None, None, None)
    assert any("different bucket bounds" in note for note in lens.metrics("new bounds").notes)
    later = lens.metrics("buckets", since=START + timedelta(seconds=15)).row(0, named=True)
    assert figures(later) == (12, 18, 1.5, 1, 2)


def test_an_exponential_histogram_may_lower_its_scale(lens, rows):
    assert (rows["rescaled"]["total"], rows["rescaled"]["p50"]) == (8, 1)
    later = lens.metrics("rescaled", since=START + timedelta(seconds=15))
    assert later.select("total", "p50", "p50_low", "p50_high").row(0) == pytest.approx((4, 8**0.5, 2, 4))


def test_the_quantiles_of_summaries_are_never_merged(rows):
    found = [
        (rows[name]["total"], rows[name]["mean"], rows[name]["p50"]) for name in ("summary", "two summaries")
    ]
    assert found == [(5, 2, 2.5), (8, 2, None)]


def test_the_totals_of_openappa(lens):
    with lens._store.read() as db:
        assert check_totals(db, Scope()).rows() == [(20, 16, 2, 2)]
        assert check_totals(db, Scope(), by=["day"])["checks"].to_list() == [5, 15]
        assert check_totals(db, Scope(tool="Read")).is_empty()
        assert check_latency(db, Scope()).select("p95_s", "p95_low_s", "p95_high_s").rows() == [(1.5, 1, 2)]
        assert counter_totals(db, Scope(), EXTERNALS, by=["outcome"]).rows() == [("answered", 7)]


def test_copies_from_prometheus_never_add_to_otlp(tmp_path):
    def scraped(name, *values):
        series = {
            "metric": {"__name__": name, "outcome": "denied"},
            "values": list(enumerate(values, 1790000000)),
        }
        return {"status": "success", "data": {"resultType": "matrix", "result": [series]}}

    def total_after(file, text):
        (tmp_path / file).write_text(text)
        lens.ingest(tmp_path / file)
        return lens.metrics("appa.policy.decisions").select("total", "source").rows()

    lens, name = appalens.open(tmp_path / "store.duckdb"), "appa_policy_decisions_total"
    snapshot = f'# TYPE {name} counter\n{name}{{{{outcome="denied"}}}} {{}}\n'
    otlp = request("Metrics", [counter("appa.policy.decisions", (0, 10, 9), labels={"outcome": "denied"})])
    assert total_after("later.txt", snapshot.format(5)) == [(5, "prometheus-text")]
    assert total_after("earlier.txt", snapshot.format(3)) == [(5, "prometheus-text")]
    assert total_after("query.json", json.dumps(scraped(name, "2", "6", "1"))) == [(7, "prometheus-json")]
    assert total_after("otlp.json", json.dumps(otlp)) == [(9, "otlp")]


def test_metrics_alone_are_compared_without_intervals(lens):
    found = lens.compare(after="2026-09-22..").rows_by_key("metric", named=True, unique=True)
    denials = found["denial_rate"]
    assert (denials["before"], denials["after"], denials["low"]) == (0, 2 / 13, None)
    assert (found["error_rate"]["after"], found["p95_s"]["before"]) == (2 / 15, 0.95)
    assert {row["verdict"] for row in found.values()} == {"inconclusive"}
    assert found["stuck_rate"]["before"] is None
    assert all(row["reason"] for row in found.values())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"name": "absent"}, "no instrument is named"),
        ({"by": "tool"}, "choose from"),
        ({"tool": "x"}, "cannot be filtered by tool"),
    ],
)
def test_unusable_arguments(lens, arguments, message):
    with pytest.raises(UsageError, match=message):
        lens.metrics(**arguments)


def test_the_command(cli):
    assert json.loads(cli("metrics", "restart", "--format", "json").stdout)[0]["total"] == 13
    assert cli("metrics", "gauge").stdout.splitlines()[-1].split() == ["gauge", "gauge", "3"]


def test_the_reference_sample(sample_lens, samples):
    expected = json.loads((samples / "appa" / "expected.json").read_text())
    durations = sample_lens.metrics("appa.policy.check.duration", by="name")
    assert durations["p95"].item() == pytest.approx(expected["p95_from_histogram_s"], rel=1e-12)
    assert durations["total"].item() == expected["all"]["checks"]
    decisions = sample_lens.metrics("appa.policy.decisions")["total"].to_list()
    assert decisions == [expected["all"]["allowed"], expected["all"]["denied"]]
