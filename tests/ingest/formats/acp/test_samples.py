"""The reference captures of acp-runtime against their true figures."""

import json
from collections import Counter

import pytest
from acp_records import rows

import appalens

CAPTURES = {
    "stock": ("cli/stock", "."),
    "classified": ("cli/classified", "."),
    "classified logs": ("cli/classified", "sessions/*/runtime.log.events.jsonl"),
    "classified spans": ("cli/classified", "sessions/*/runtime.log.spans.jsonl"),
    "otlp, both encodings": ("otlp", "."),
    "otlp logs": ("otlp", "protobuf/logs-*"),
    "otlp spans": ("otlp", "traces.jsonl"),
}


def nested(pairs):
    counts = {}
    for first, second in pairs:
        counts.setdefault(first, Counter())[second] += 1
    return counts


@pytest.mark.parametrize("capture", CAPTURES)
def test_true_figures(capture, samples, lens):
    name, pattern = CAPTURES[capture]
    folder = samples / "acp" / name
    true = json.loads((samples / "acp" / "expected.json").read_text())["datasets"][name]
    lens.ingest(*([folder] if pattern == "." else folder.glob(pattern)), strict=True)

    def count(sql):
        return Counter(value for (value,) in rows(lens, sql))

    outcomes = dict(true["turns_by_outcome"])
    if capture.endswith("spans"):  # a coalesced turn has no span
        outcomes.pop("coalesced", None)
    assert count("SELECT outcome FROM acp_turns") == outcomes
    assert count("SELECT error_type FROM acp_turns WHERE outcome = 'failed'") == true["failed_turns_by_error"]
    assert (
        count("SELECT action || if(outcome = 'failed', '.failed', '') FROM acp_opens")
        == true["session_opens"]
    )
    assert nested(rows(lens, "SELECT kind, outcome FROM acp_tool_calls")) == true["tool_calls_by_kind"]
    assert (
        nested(rows(lens, "SELECT kind, outcome FROM acp_permissions"))
        == true["permissions_by_permission_kind"]
    )
    assert nested(rows(lens, "SELECT tool, outcome FROM decisions")) == true["permissions_by_tool_kind"]

    found = {row["session_id"]: row for row in lens.sessions().to_dicts()}
    assert found.keys() == true["per_session"].keys()
    for key, session in true["per_session"].items():
        expected = {column: session[column] for column in ("agent_type", "tool_calls")}
        expected |= {"allowed": 0, "denied": 0, "unanswered": 0} | session["permissions_by_decision"]
        if not capture.endswith("spans"):
            expected["turns"] = session["turns"]
        bodiless = capture == "otlp logs" and session["capture_content"] == ["none"]
        for column in ("total_tokens", "cost_usd", "cost_reported_as"):
            expected[column] = None if bodiless else session[column]
        assert {column: found[key][column] for column in expected} == expected

    if capture != "otlp logs":
        (total,) = lens.sessions("total").to_dicts()
        assert {key: total.get(key) or total[f"{key}_tokens"] for key in true["tokens"]} == true["tokens"]
        assert total["cost_usd"] == true["cost_usd"]
    if not capture.endswith("spans"):
        assert count("SELECT name FROM logs") == true["records"]["log_records_by_event"]
    if capture != "stock" and not capture.endswith("logs"):
        assert count("SELECT name FROM spans") == true["records"]["spans_by_name"]
        (timed,) = rows(
            lens, "SELECT count(duration_s), sum(duration_s) * 1e3, max(duration_s) * 1e3 FROM acp_turns"
        )
        assert timed == pytest.approx(tuple(true["records"]["turn_span_duration_ms"].values()), abs=1e-3)


def test_logs_and_spans_agree_on_every_time(samples, tmp_path):
    times = """SELECT turn_id || operation_id, duration_s, wait_s FROM acp_tool_calls
               UNION ALL SELECT turn_id || permission_id, wait_s, 0 FROM acp_permissions
               UNION ALL SELECT turn_id, duration_s, wait_s FROM acp_turns WHERE outcome <> 'coalesced'
               ORDER BY 1"""
    found = []
    for signal in ("logs", "traces"):
        lens = appalens.open(tmp_path / f"{signal}.duckdb")
        lens.ingest(samples / "acp" / "otlp" / f"{signal}.jsonl")
        found.append([value for row in rows(lens, times) for value in row])
    assert found[0] == pytest.approx(found[1], abs=0.005)
