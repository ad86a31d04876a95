"""The figures on spending, against a plain count of the reference samples' files."""

import json
from collections import Counter, defaultdict

import polars as pl
import pytest

import appalens


def lines(path):
    return [json.loads(line) for line in path.read_bytes().split(b"\n") if line]


@pytest.fixture(scope="module")
def store(samples, tmp_path_factory):
    lens = appalens.open(tmp_path_factory.mktemp("agents") / "store.duckdb")
    lens.ingest(samples / "awp" / "workflows", samples / "acp" / "otlp" / "traces.jsonl", content="summary")
    return lens


@pytest.fixture(scope="module")
def spans(samples):
    found = defaultdict(list)
    for request in lines(samples / "acp" / "otlp" / "traces.jsonl"):
        for scope in (scope for resource in request["resourceSpans"] for scope in resource["scopeSpans"]):
            for span in scope["spans"]:
                values = {each["key"]: next(iter(each["value"].values())) for each in span["attributes"]}
                took = (int(span["endTimeUnixNano"]) - int(span["startTimeUnixNano"])) / 1e9
                values["ended"] = int(span["endTimeUnixNano"])
                found[span["name"]].append(values | {"took": took, "parent": span.get("parentSpanId")})
    return found


def test_requests(store, spans):
    targets = {
        (tool["parent"], tool["acp.operation.id"]): tool["acp.operation.target.value"]
        for tool in spans["acp.tool"]
        if "acp.operation.target.value" in tool
    }
    answers, waits = Counter(), Counter()
    for span in spans["acp.permission"]:
        asked = targets.get((span["parent"], span["acp.operation.id"]), span["acp.permission.title"])
        answers[asked, span.get("acp.permission.decision", "unanswered")] += 1
        waits[asked] += span["took"] if "acp.permission.decision" in span else 0
    counted, waited = Counter(), Counter()
    for row in store.sessions("request").to_dicts():
        counted.update({(row["request"], name): row[name] for name in ("allowed", "denied", "unanswered")})
        waited[row["request"]] += row["wait_s"] or 0
    assert +counted == answers
    assert dict(waited) == pytest.approx(dict(waits))
    assert answers["rm -rf build", "denied"]


def test_figures_per_turn(store, spans):
    turns = [turn for turn in spans["acp.turn"] if turn["acp.agent.type"] == "scripted-acp"]
    tokens = [int(turn["acp.usage.total_tokens"]) for turn in turns if "acp.usage.total_tokens" in turn]
    # A rise of the running total is a turn's own if the turn before it reported, and no resume lies between.
    opens = [span for name in ("start", "load", "resume", "fork") for span in spans[f"acp.session.{name}"]]
    totals, own_costs = {}, []
    for span in sorted(opens + turns, key=lambda span: span["ended"]):
        session, total = span.get("acp.session.id"), span.get("acp.usage.cost_usd")
        if "acp.session.action" in span and not span.get("acp.session.reused"):
            totals[session] = 0 if span["acp.session.action"] == "start" else None
        elif span.get("acp.turn.outcome") not in (None, "withdrawn"):
            if total is not None and totals[session] is not None:
                own_costs.append(total - totals[session])
            totals[session] = total
    rows = store.compare("agent=scripted-acp").filter(pl.col("tool").is_null())
    before = dict(rows.select("metric", "before").rows())
    assert before["tokens_per_turn"] == pytest.approx(sum(tokens) / len(tokens))
    assert before["cost_per_turn_usd"] == pytest.approx(sum(own_costs) / len(own_costs))
    failed = sum(turn["acp.turn.outcome"] == "failed" for turn in turns)
    assert before["turn_failure_rate"] == pytest.approx(failed / len(turns))


def test_workflows(store, samples):
    rows = {row["workflow"]: row for row in store.runs("workflow").to_dicts()}
    folders = [
        path for path in (samples / "awp" / "workflows").iterdir() if (path / "workspace/runs").is_dir()
    ]
    for folder in folders:
        runs = len(list(folder.glob("workspace/runs/*/run_manifest.json")))
        ends = [json.loads(path.read_bytes()) for path in folder.glob("workspace/runs/*/run_completion.json")]
        tokens = Counter()
        for end in ends:
            tokens[end["status"] == "complete"] += end["final_budget"]["tokens"]["consumed"]
        row = rows[folder.name]
        assert (row["runs"], row["tokens"], row["failed_run_tokens"]) == (runs, tokens.total(), tokens[False])
        assert row["succeeded_runs"] == sum(end["status"] == "complete" for end in ends)
        assert row["iterations_per_run"] == sum(end["total_iterations"] for end in ends) / len(ends)
    assert len(folders) == 4


def test_tokens_of_workers(store, samples):
    tokens = Counter()
    for path in (samples / "awp" / "workflows").rglob("llm_trace/call_*.json"):
        run, _, iteration, _, worker = path.parts[-7:-2]
        usage = json.loads(path.read_bytes())["usage"]
        tokens[run, int(iteration), worker.removesuffix("_repair")] += usage.get("total_tokens", 0)
    rows = store.runs("worker").drop_nulls("traced_tokens")
    assert {
        row[:3]: row[3] for row in rows["run_id", "iteration", "worker", "traced_tokens"].rows()
    } == +tokens


def test_what_follows_a_rejection(store, samples):
    expected = {}
    for path in (samples / "awp" / "workflows").glob("*/logs/*/events.jsonl"):
        events, iteration = lines(path), 0
        readings = {
            each["iteration"]: each["tokens_used"]
            for each in lines(path.with_name("metrics.jsonl"))
            if each["kind"] == "metric.budget"
        }
        for event in events:
            if event["category"] == "manager":
                iteration = event["fields"]["iteration"]
            if event["category"] == "gate" and event["fields"]["triggered"]:
                [end] = [each["fields"] for each in events if each["category"] == "completion"]
                tokens = end["tokens"] - readings.get(iteration + 1, end["tokens"])
                # No gate rejects in two runs.
                expected.setdefault(event["fields"]["gate"], (end["total_iterations"] - iteration, tokens))
    rows = store.runs("gate").drop_nulls("iterations_after")["gate", "iterations_after", "tokens_after"]
    assert {gate: (iterations, tokens) for gate, iterations, tokens in rows.rows()} == expected
