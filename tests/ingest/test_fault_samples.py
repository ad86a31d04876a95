"""The reference inputs that were once misread, with the values that their README gives."""

import pytest


@pytest.fixture
def inputs(samples):
    return samples / "faults" / "inputs"


@pytest.mark.parametrize(
    ("name", "allowed", "denied"),
    [
        ("loki-json-line.jsonl", 2, 2),
        ("docker-split-lines.log", 24, 24),
        ("kubernetes-pod.log", 2, 2),
        ("compose-file-exporter.log", 2, 2),
        ("clickhouse-traces.jsonl", 2, 2),
        ("signoz-logs.csv", 2, 2),
        ("prometheus-two-replicas.json", None, None),
    ],
)
def test_totals(lens, inputs, name, allowed, denied):
    assert lens.ingest(inputs / name)["rejected"].sum() == 0
    assert lens.denials().select("allowed", "denied").row(0) == (allowed, denied)


def test_other_back_ends_are_named(cli, inputs):
    warned = cli("ingest", inputs / "other-back-ends").stderr
    for name in ("cloudwatch.json", "datadog.csv", "elastic.jsonl", "honeycomb.csv", "journal.json"):
        assert f"{name}: it holds APPA's records" in warned
    assert cli("ingest", inputs / "other-back-ends", "--strict").exit_code == 2
