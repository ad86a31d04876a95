"""The questions, on records that did not come as APPA's own OTLP."""

import json
from importlib.resources import files

import exports
import pytest
from telemetry import Traffic, attributes, request, rows

DEMO = files("appalens.datasets")


def with_bodies(traffic):
    for log in traffic.logs:
        log["body"] = {"stringValue": "done"}
    return traffic


def yell_file(folder, report_id, kind):
    report = {
        "schema": "openappa.yell.v1",
        "report_id": report_id,
        "created_at": "2026-09-22T08:00:00.000Z",
        "origin": {"kind": kind, "pseudonymized": False},
        "message": f"From the file of {report_id}",
        "runtime": {"serving": {"policy": {"digest": "p9"}}},
    }
    (folder / f"{report_id}.json").write_text(json.dumps(report))
    return folder / f"{report_id}.json"


def test_report_files_join_their_logs_and_are_no_checks(load, tmp_path):
    lens = load(*Traffic().block("a", "Send").report("a", "r1", "From the log").documents())
    lens.ingest(yell_file(tmp_path, "r1", "agent"), yell_file(tmp_path, "r2", "cli"))
    assert rows(
        lens.reports(), "report_id conversation source message snapshot policy_id denials_before"
    ) == [
        ("r1", "a", "agent", "From the log", "complete", "p1", 1),
        ("r2", None, "cli", "From the file of r2", "complete", "p9", None),
    ]
    assert lens.denials()["checks"].item() == 1


def test_chunks_that_name_no_report_are_noted(lens, tmp_path):
    traffic = Traffic().report("a", "r1", "Why?").snapshot("a", "r1", ["{", "}"])
    del traffic.logs[0]
    path = tmp_path / "chunks.jsonl"
    path.write_text(exports.logcli(with_bodies(traffic), dropped=("trace_id", "span_id", "appa_report_id")))
    lens.ingest(path)
    found = lens.reports()
    assert found.is_empty()
    assert "name no report: 2." in found.notes[0]
    assert "appa_report_id" in lens.status().filter(section="warnings")["detail"].item()


def test_debug_text_is_of_lower_trust_until_a_better_copy_arrives(lens, load, tmp_path):
    traffic = Traffic().check("a", "Read").block("a", "Send")
    (tmp_path / "collector.log").write_text(exports.debug_text(with_bodies(traffic)))
    lens.ingest(tmp_path / "collector.log")
    assert rows(lens.denials(), "allowed blocked stuck_conversations") == [(1, 1, 1)]
    assert rows(lens.status().filter(section="lower_trust"), "name count") == [("logs", 2), ("spans", 2)]
    assert rows(load(traffic.traces()).status().filter(section="lower_trust"), "name count") == [("logs", 2)]


def test_no_gate_passes_on_debug_text_in_which_an_agent_wrote(lens, load, tmp_path):
    traffic = Traffic()
    for n in range(20):
        traffic.check(f"c{n}", "Read", policy="p1" if n < 10 else "p2")
    traffic.report("c0", "r1", "This could hold whole batches of records.")
    (tmp_path / "collector.log").write_text(exports.debug_text(with_bodies(traffic)))

    def gate():
        return (
            lens.compare("p1", "p2", fail_on=["denial_rate"]).filter(metric="denial_rate").row(0, named=True)
        )

    lens.ingest(tmp_path / "collector.log")
    assert (gate()["gate"], "debug text" in gate()["reason"]) == ("not_computable", True)
    load(*traffic.documents())
    assert gate()["gate"] != "not_computable"


@pytest.mark.parametrize("producer", ["acp", "awp"])
def test_other_producers_have_rates_but_no_kinds(load, producer):
    lens = load(*Traffic().check("a", "Read").documents())
    lens.ingest(DEMO / producer)
    theirs = lens.sql("FROM decisions").filter(producer=producer)
    allowed, denied = (theirs.filter(outcome=outcome).height for outcome in ("allowed", "denied"))
    assert rows(lens.denials(producer=producer), "denial_rate blocked block_rate stuck_rate") == [
        (denied / (allowed + denied), None, None, None)
    ]
    assert rows(lens.denials(), "checks denied") == [(1, 0)]
    assert (lens.latency(producer=producer)["p95_s"].item() is None) == (producer == "awp")
    conversation = theirs["conversation"].min()
    events = lens.timeline(conversation)
    assert events["depth"].count() == theirs.filter(conversation=conversation).height < events.height


def test_an_errors_file_alone_is_flagged(lens):
    lens.ingest(DEMO / "acp" / "runtime.log.errors.jsonl")
    rows = lens.denials()
    assert rows["denial_rate"].item() is None
    assert any("holds no allowed requests" in note for note in rows.notes)


def test_metrics_alone_make_appa_the_default_producer(load):
    point = {"timeUnixNano": "5", "asInt": "7", "attributes": attributes({"outcome": "denied"})}
    counter = {"aggregationTemporality": 2, "isMonotonic": True, "dataPoints": [point]}
    lens = load(request("Metrics", [{"name": "appa.policy.decisions", "sum": counter}]))
    lens.ingest(DEMO / "acp")
    assert rows(lens.denials(), "denied source") == [(7, "metrics")]


def test_metrics_count_a_store_fault_in_a_check_once(load):
    counted = [
        ("store", "storage", 3),
        ("policy_check", "storage", 2),
        ("policy_check", "undeclared_tool", 4),
    ]
    points = [
        {
            "timeUnixNano": "5",
            "asInt": str(n),
            "attributes": attributes({"component": part, "error_type": error}),
        }
        for part, error, n in counted
    ]
    counter = {"aggregationTemporality": 2, "isMonotonic": True, "dataPoints": points}
    lens = load(request("Metrics", [{"name": "appa.runtime.failures", "sum": counter}]))
    assert rows(lens.failures(), "component failures") == [("policy_check", 4), ("store", 3)]


def test_the_stuck_rates_interval_allows_for_conversations_that_lack_records(load):
    """Of 100 conversations 10 are stuck, and 40 end in an error whose type was lost."""
    traffic = Traffic()
    for n in range(100):
        if n < 10:
            traffic.block(f"c{n}", "Send")
        elif n < 50:
            traffic.check(f"c{n}", "Fax", error="undeclared_tool").lose("events")
        else:
            traffic.check(f"c{n}", "Read")
    [(low, high)] = rows(load(traffic.traces()).denials(), "stuck_rate_low stuck_rate_high")
    assert low < 0.1 < 0.5 < high


def test_attempts_are_unknown_without_the_records_that_would_show_them(load, cli):
    traffic = Traffic().block("a", "Send", offers=["0" * 16]).lose("events")
    assert load(traffic.traces()).remedies()["attempts"].item() is None
    assert "unknown" in cli("remedies").stderr
    assert load(traffic.log_records()).remedies()["attempts"].item() == 0
