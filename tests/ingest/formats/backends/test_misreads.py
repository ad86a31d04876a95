"""Simulated exports that are easy to misread."""

import json

import exports
import pytest
from exports import read, scenario


def counter(*values, **labels):
    metric = {"__name__": "appa_policy_decisions_total", "job": "gate"} | labels
    samples = [[1790000000 + 60 * n, str(value)] for n, value in enumerate(values)]
    return {"data": {"resultType": "matrix", "result": [{"metric": metric, "values": samples}]}}


def one_file_per_sample(document):
    (series,) = document["data"]["result"]
    for sample in series["values"]:
        yield {"data": {"resultType": "vector", "result": [{"metric": series["metric"], "value": sample}]}}


@pytest.mark.parametrize("files", [lambda whole: [whole], one_file_per_sample])
def test_two_processes_in_one_series(load, cli, files):
    load(counter(1, 2, job="alone", outcome="denied"), counter(5, 6, outcome="allowed"))
    for document in files(counter(3, 50, 4, 52, 6, 53, outcome="denied")):
        lens = load(document)
    totals = lens.denials()
    assert totals.select("checks", "allowed", "denied", "denial_rate").rows() == [(None,) * 4]
    assert lens.denials(service="alone")["denied"].item() == 2
    for command in ("denials", "metrics", "status"):
        assert "share one series" in cli(command).stderr


def test_a_shared_series_leaves_the_targets_other_instruments_unknown(load, cli, tmp_path):
    others = {
        "latency": "appa_policy_check_duration_seconds_count",
        "remedies": "appa_remedy_attempts_total",
        "externals": "appa_external_calls_total",
        "failures": "appa_runtime_failures_total",
    }
    load(counter(3, 50, 4, 52, 6, 53), *(counter(1, 2, __name__=name) for name in others.values()))
    for command in others:
        done = cli(command, "--format", "json")
        assert "share one series" in done.stderr
        assert not [n for row in json.loads(done.stdout) for n in row.values() if isinstance(n, int | float)]
    assert cli("review", "-o", tmp_path / "review.md").exit_code == 0
    assert "share one series" in (tmp_path / "review.md").read_text()


def test_restarts_are_not_taken_for_two_processes(load):
    assert load(counter(3, 50, 4, 9, 2, 7, outcome="denied")).denials()["denied"].item() == 50 + 9 + 7


def test_exported_job():
    got = read(counter(1, 2, job="collector", exported_job="gate"))
    assert dict(got.origins[0]["resource"])["service.name"] == "gate"


def test_a_row_of_totals():
    text = exports.grafana_csv(scenario())
    got = read(text + "\r\nTotal,,,7160518400493827156" + "," * (text.splitlines()[0].count(",") - 3))
    assert (len(got.logs), len(got.rejects)) == (9, 1)


def test_wrapped_debug_text():
    text = exports.debug_text(scenario()).replace("appa.policy.id: ", "appa.policy.id: \n")
    assert "wrapped" in read(text).warnings


def test_a_message_that_tempo_cut(load):
    cut, whole = exports.tempo_v2(scenario("x" * 2048)), exports.loki(scenario("x" * 3000))
    assert load(json.loads(cut), json.loads(whole)).sql("SELECT length(message) FROM reports").item() == 3000


@pytest.mark.parametrize(("message", "cut"), [("x" * 2048, True), ("é" * 1024, True), ("x" * 3000, False)])
def test_tempo_alone_warns_of_a_cut_value(message, cut):
    assert ("cut some values" in read(exports.tempo_v2(scenario(message))).warnings) == cut
