"""The shapes that AWP documents and its own runtime does not write."""

import pytest
from awp_files import findings, rows, stored_text, write
from telemetry import START_NS, attributes, request

import appalens

SECRET = "hunter2-SECRET"
WHEN = "2026-09-21T14:13:20Z"


def span(number, parent, run, values=None, events=(), **more):
    common = {"awp.workflow.name": "digest", "awp.run.id": run, "prompt": SECRET, "awp.task": SECRET}
    return more | {
        "traceId": "ab" * 16,
        "spanId": f"{number:016x}",
        "parentSpanId": f"{parent:016x}" if parent else "",
        "name": f"step {number}",
        "startTimeUnixNano": str(START_NS + number * 10**9),
        "endTimeUnixNano": str(START_NS + 60 * 10**9),
        "attributes": attributes(common | (values or {})),
        "events": [{"name": name, "attributes": attributes(fields)} for name, fields in events],
    }


def model(tokens):
    return {"awp.llm.model": "m", "awp.llm.tokens.input": tokens - 10, "awp.llm.tokens.output": 10}


def reserved(tokens):
    return {"awp.budget.reserved.tokens": tokens, "awp.budget.reserved.workers": 1, "awp.budget.depth": 1}


JOURNAL = [
    ("awp.decision.plan", {"rationale": SECRET, "subtasks": SECRET}),
    ("decision", {"awp.decision.type": "dispatch", "awp.decision.worker_id": "w", "instructions": SECRET}),
    ("journal", {"from_strategy": "a", "to_strategy": "b", "reason": SECRET}),
    ("terminate", {"reason": "stagnation"}),
    ("exception", {"exception.message": SECRET}),
    (f"said {SECRET}", {}),
]
REFUSAL = {"code": 2, "message": f"Path '{SECRET}' is outside the workflow directory"}
SPANS = [
    span(1, 0, "top"),
    span(2, 1, "top", {"awp.agent.id": "boss", "awp.agent.role": "manager"}, JOURNAL),
    span(3, 2, "top", model(100)),
    span(4, 2, "top", {"awp.tool.name": "read", "awp.tool.status": "ok"}),
    span(5, 2, "top", {"awp.tool.name": "write", "awp.tool.status": "error"}, status=REFUSAL),
    span(6, 2, "sub", reserved(500)),
    span(7, 6, "sub", {"awp.agent.id": "w"}),
    span(8, 7, "sub", model(400)),
    span(9, 7, "sub", model(200)),
    span(10, 2, "top", reserved(50) | {"awp.agent.id": "helper"}),  # a sub-run with no id of its own
    span(11, 10, "top", model(60)),
]


def entry(event, run="audited", **fields):
    return {"timestamp": WHEN, "run_id": run, "event": event} | fields


AUDIT = [
    entry("workflow.start", workflow_name="ledger", workflow_version="1.0"),
    entry("tool.call", agent_id="a", tool_name="read", arguments=SECRET),
    entry("tool.call", agent_id="a", tool_name="read"),
    entry("tool.result", agent_id="a", tool_name="read", status="ok"),
    entry("tool.call", "top", agent_id="boss", tool_name="read"),  # the spans have it too
    entry("security.event", event_type="liveness_check_failed", details=SECRET),
    entry("agent.error", agent_id="a", error_type="Timeout", error_message=SECRET),
    entry("workflow.complete", status="failed", reason="agent_error", duration=2.5),
]


def counter(name, value, **labels):
    times = {"startTimeUnixNano": str(START_NS), "timeUnixNano": str(START_NS + value)}
    point = times | {"asInt": str(value), "attributes": attributes({"agent_id": "boss"} | labels)}
    return {"name": name, "sum": {"aggregationTemporality": 2, "isMonotonic": True, "dataPoints": [point]}}


@pytest.fixture(scope="module")
def loaded(tmp_path_factory):
    folder, resource = tmp_path_factory.mktemp("documented"), {"service.name": "other-runtime"}
    log = {
        "timeUnixNano": str(START_NS),
        "body": {"stringValue": SECRET},
        "attributes": attributes({"awp.run.id": "top"}),
    }
    metrics = [
        counter("awp.agent.token_usage", 40, direction="input"),
        counter("awp.agent.token_usage", 90, direction="input"),  # a running total
        counter("awp.agent.tool_calls", 2, tool_name="read", status="error"),
    ]
    signals = {"Spans": SPANS, "Logs": [log], "Metrics": metrics}
    write(
        folder / "in/otlp.jsonl",
        *(request(signal, records, resource, "x") for signal, records in signals.items()),
    )
    write(folder / "in/audit.jsonl", *AUDIT)
    gate = {"ts": WHEN, "type": "gate", "gate": "critique", "reason": SECRET, "iteration": 2, "run_id": "top"}
    write(
        folder / "in/gates.jsonl", gate | {"triggered": True, "mean_score": 0.2}, gate | {"triggered": False}
    )
    context = {"trace_id": "ab" * 16, "span_id": f"{2:016x}", "note": SECRET}
    write(
        folder / "in/app.jsonl", {"timestamp": WHEN, "level": "CRITICAL", "message": SECRET, "ctx": context}
    )
    lens = appalens.open(folder / "store.duckdb")
    lens.ingest(folder / "in", strict=True)
    return lens


def test_runs(loaded):
    columns = ["run_id", "workflow", "parent_run_id", "status", "reason", "traced_tokens"]
    assert loaded.runs()[columns].rows() == [
        ("audited", "ledger", None, "failed", "agent_error", None),
        ("top", "digest", None, "partial", "stagnation", 160),
        ("sub", "digest", "top", "complete", None, 600),
    ]


def test_tool_calls_come_from_one_source_per_run(loaded):
    assert rows(loaded, "SELECT run_id, worker, tool, ok, refused FROM awp_tool_calls ORDER BY ALL") == [
        ("audited", "a", "read", True, False),
        ("audited", "a", "read", None, None),
        ("top", "boss", "read", True, False),
        ("top", "boss", "write", False, True),
    ]


def test_journal_gates_metrics_and_logs(loaded):
    assert rows(loaded, "SELECT decision, worker, reason FROM awp_decisions ORDER BY line") == [
        ("plan", None, None),
        ("dispatch", "w", None),
        ("strategy_switch", None, None),
        ("terminate", None, "stagnation"),
    ]
    assert rows(loaded, "SELECT run_id, verdict, score FROM awp_gates ORDER BY line") == [
        ("top", "rejected", 0.2),
        ("top", "passed", None),
    ]
    assert loaded.runs("agent").rows() == [("boss", None, None, 2, 2, 90, 0)]
    assert rows(loaded, "SELECT span_id FROM logs WHERE severity_number = 21") == [(f"{2:016x}",)]


def test_findings(loaded):
    assert findings(loaded)["finding", "run_id", "subject", "detail"].rows() == [
        ("security_event", "audited", None, "liveness_check_failed"),
        ("sub_run_over_budget", "sub", "tokens", "used 600 of 500 tokens"),
        ("sub_run_over_budget", "top", "helper tokens", "used 60 of 50 tokens"),
    ]


def test_no_content_is_stored(loaded):
    assert "hunter2" not in stored_text(loaded)


def test_zipkin_and_jaeger_spans_feed_the_same_views(load):
    tags = {"awp.run.id": "r", "awp.tool.name": "write", "awp.tool.status": "error", "input": SECRET}
    common = {"traceId": "cd" * 16, "timestamp": START_NS // 1000, "duration": 5}
    zipkin = common | {"id": "01" * 8, "name": "tool", "localEndpoint": {"serviceName": "s"}}
    zipkin["tags"] = tags | {"error": REFUSAL["message"]}
    usage = {"awp.run.id": "r", "awp.llm.model": "m", "awp.llm.tokens.input": 7, "awp.llm.tokens.output": 2}

    def typed(values):
        return [
            {"key": k, "type": "int64" if type(v) is int else "string", "value": v} for k, v in values.items()
        ]

    jaeger = {"traceID": "cd" * 16, "spanID": "02" * 8, "operationName": "model", "processID": "p"}
    jaeger |= {"startTime": START_NS // 1000, "duration": 5, "references": [], "tags": typed(usage)}
    jaeger["logs"] = [
        {"timestamp": START_NS // 1000, "fields": typed({"event": "plan", "rationale": SECRET})}
    ]
    load([zipkin])
    lens = load(
        {"data": [{"traceID": "cd" * 16, "spans": [jaeger], "processes": {"p": {"serviceName": "s"}}}]}
    )
    assert lens.runs()["run_id", "tool_refusals", "traced_tokens"].rows() == [("r", 1, 9)]
    assert rows(lens, "SELECT decision FROM awp_decisions") == [("plan",)]
    assert "hunter2" not in stored_text(lens)


def test_a_run_named_by_the_resource_alone(load):
    bare = span(1, 0, "r") | {"attributes": attributes({"prompt": SECRET})}
    lens = load(request("Spans", [bare], {"awp.run.id": "r"}, "x"))
    assert lens.runs()["run_id"].to_list() == ["r"]
    assert "hunter2" not in stored_text(lens)
