"""The figures that the makers of the reference samples tallied, from each form of their files."""

import json

import pytest
from pytest import approx
from telemetry import rows

import appalens

FORMS = {"protobuf": "otlp-proto", "traces alone": "otlp-json/traces.jsonl.gz"}


def loaded(factory, path):
    lens = appalens.open(factory.mktemp("sample") / "store.duckdb")
    lens.ingest(path)
    return lens


@pytest.fixture(scope="module")
def expected(samples):
    return json.loads((samples / "appa" / "expected.json").read_text())


@pytest.fixture(scope="module", params=["json", *FORMS])
def form(request):
    return request.param


@pytest.fixture(scope="module")
def lens(form, samples, sample_lens, tmp_path_factory):
    return sample_lens if form == "json" else loaded(tmp_path_factory, samples / "appa" / FORMS[form])


def counts(frame, columns):
    return {":".join(key): count for *key, count in rows(frame, columns) if count}


@pytest.mark.parametrize("part", ["all", "before", "after"])
def test_figures(lens, expected, part):
    only = {"policy": expected["policy_ids"].get(part)}
    found = lens.denials(**only).row(0, named=True) | {
        "p95_s": lens.latency(**only)["p95_s"].item(),
        "denials_with_offers": lens.remedy_funnel(**only)["offered"].item(),
        "remedies": counts(lens.remedies("outcome", **only), "outcome attempts"),
        "errors_by_type": counts(lens.failures(**only), "error_type failures"),
        "denied_by_tool": counts(lens.denials("tool", **only), "tool denied"),
        "denied_by_gap": counts(lens.denials("gap", **only), "gap denied"),
    }
    assert {key: found[key] for key in expected[part]} == {
        key: approx(value, rel=1e-9) for key, value in expected[part].items()
    }


def test_records_externals_and_reports(lens, form, expected):
    records = counts(lens.status().filter(section="records"), "name count")
    snapshots = dict(lens.reports()["snapshot"].value_counts().rows())
    assert counts(lens.externals("name,outcome"), "name outcome calls") == expected["external_calls"]
    assert records["spans"] == expected["spans"]
    if form == "traces alone":
        assert snapshots == {"none": sum(expected["report_snapshots"].values())}
    else:
        assert (records["logs"], snapshots) == (expected["logs"], expected["report_snapshots"])


def test_metrics_alone(samples, expected, tmp_path_factory):
    lens = loaded(tmp_path_factory, samples / "appa" / "otlp-json" / "metrics.jsonl.gz")
    totals = "checks allowed denied errors denial_rate"
    assert rows(lens.denials(), totals) == [approx(tuple(expected["all"][key] for key in totals.split()))]
    assert rows(lens.latency(), "p95_s p95_low_s p95_high_s source") == [
        (approx(expected["p95_from_histogram_s"]), 0.01, 0.05, "metrics")
    ]


def test_logs_alone_find_their_conversations_through_the_hooks(samples, expected, tmp_path_factory):
    lens = loaded(tmp_path_factory, samples / "appa" / "otlp-json" / "logs.jsonl.gz")
    totals = "checks conversations allowed denied errors"
    assert rows(lens.denials(), f"{totals} block_rate stuck_conversations") == [
        (*(expected["all"][key] for key in totals.split()), None, None)
    ]


@pytest.mark.parametrize("folder", ["python-otlp-http", "python-otlp-json-file"])
def test_the_scenario_as_the_python_sdk_writes_it(samples, tmp_path_factory, folder):
    scenario = json.loads((samples / "backends" / "expected.json").read_text())["scenario"]
    lens = loaded(tmp_path_factory, samples / "backends" / folder)
    assert rows(lens.denials(), "allowed denied blocked") == [(2, 2, 2)]
    assert (
        lens.sql("SELECT duration_s FROM checks ORDER BY time")["duration_s"].to_list()
        == scenario["check_seconds"]
    )
    assert lens.sql("SELECT snapshot, document FROM reports").rows() == [
        ("complete", scenario["report_1"]["text"])
    ]
