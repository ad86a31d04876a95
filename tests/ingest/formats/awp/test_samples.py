"""The reference runs of awp-agents 1.0.56, against the figures counted when they were made."""

import json
from collections import Counter, defaultdict

import pytest
from awp_files import rows

import appalens

# Each query gives (run, count) or (run, key, count).
DAG = {
    "audit_entries": "SELECT run_id, count(*) FROM awp_audit",
    "audit_by_event_type": "SELECT run_id, event_type, count(*) FROM awp_audit",
    "spans": "SELECT resource['awp.run.id'], count(*) FROM spans",
    "spans_by_status": "SELECT resource['awp.run.id'], ['ok', 'error'][status_code], count(*) FROM spans",
    "root_spans": "SELECT resource['awp.run.id'], count(*) FROM spans WHERE parent_span_id IS NULL",
    "agent_executions_counter": """SELECT resource['awp.run.id'], attributes['status'], sum(value)
        FROM metric_points WHERE name = 'agent.executions'""",
}
LOOP = {
    "events": "SELECT run_id, count(*) FROM awp_records WHERE kind LIKE 'event.%'",
    "events_by_category": "SELECT run_id, kind[7:], count(*) FROM awp_records WHERE kind LIKE 'event.%'",
    "metric_events": "SELECT run_id, count(*) FROM awp_records WHERE kind LIKE 'metric.%'",
    "metric_events_by_kind": "SELECT run_id, kind, count(*) FROM awp_records WHERE kind LIKE 'metric.%'",
    "tool_calls": "SELECT run_id, tool_calls FROM awp_runs",
    "tool_calls_ok": "SELECT run_id, count(*) FROM awp_tool_calls WHERE ok",
    "tool_calls_failed": "SELECT run_id, tool_failures FROM awp_runs",
    "tool_failures_by_cause": "SELECT run_id, failure, count(*) FROM awp_tool_calls WHERE NOT ok",
    "tool_calls_by_tool": "SELECT run_id, tool, count(*) FROM awp_tool_calls",
    "llm_calls_traced": "SELECT run_id, traced_calls FROM awp_runs",
    "llm_calls_manager": "SELECT run_id, count(*) FROM awp_llm_calls WHERE role = 'manager'",
    "llm_calls_worker": "SELECT run_id, count(*) FROM awp_llm_calls WHERE role = 'worker'",
    "llm_calls_without_usage": "SELECT run_id, count(*) FROM awp_llm_calls WHERE total_tokens IS NULL",
    "llm_prompt_tokens": "SELECT run_id, sum(prompt_tokens) FROM awp_llm_calls",
    "llm_completion_tokens": "SELECT run_id, sum(completion_tokens) FROM awp_llm_calls",
    "llm_total_tokens": "SELECT run_id, traced_tokens FROM awp_runs WHERE traced_calls > 0",
    "llm_total_tokens_by_model": "SELECT run_id, model, sum(total_tokens) FROM awp_llm_calls",
    "gate_rejections": "SELECT run_id, gate_rejections FROM awp_runs",
    "gate_rejections_by_gate": "SELECT run_id, gate, count(*) FROM awp_gates WHERE verdict = 'rejected'",
    "gate_passes": "SELECT run_id, count(*) FROM awp_gates WHERE verdict = 'passed'",
    "gate_bookkeeping_events": """SELECT run_id, count(*) FROM awp_records
        WHERE kind = 'event.gate' AND (data ->> 'gate') = 'completion_rejection_counter'""",
    "raw_gate_events": """SELECT run_id, if((data ->> 'triggered')::BOOL, 'triggered', 'not_triggered'),
        count(*) FROM awp_records WHERE kind = 'event.gate'""",
    "raw_metric_gate": """SELECT run_id, data ->> 'verdict', count(*)
        FROM awp_records WHERE kind = 'metric.gate'""",
    "raw_gate_files": """SELECT run_id, if((data ->> 'passed')::BOOL, 'passed', 'failed'), count(*)
        FROM awp_records WHERE kind = 'gate'""",
    "manager_decisions": "SELECT run_id, count(*) FROM awp_decisions",
    "manager_decisions_by_type": "SELECT run_id, decision, count(*) FROM awp_decisions",
    "workers_dispatched": "SELECT run_id, workers FROM awp_runs",
}


@pytest.fixture(scope="module")
def expected(samples):
    return json.loads((samples / "awp" / "expected.json").read_text(encoding="utf-8"))


@pytest.fixture(scope="module")
def loaded(samples, tmp_path_factory):
    lens = appalens.open(tmp_path_factory.mktemp("awp") / "store.duckdb")
    report = lens.ingest(samples / "awp" / "workflows", strict=True)
    assert report["rejected"].sum() == 0
    return lens


@pytest.mark.parametrize(("section", "queries"), [("dag_runs", DAG), ("delegation_runs", LOOP)])
def test_every_count_of_every_run(loaded, expected, section, queries):
    runs = expected[section]
    assert {figure for run in runs.values() for figure in run["counts"]} == set(queries)
    for figure, query in queries.items():
        got = defaultdict(dict)
        for run_id, *key, count in rows(loaded, f"{query} GROUP BY ALL"):
            got[run_id][key[0] if key else None] = count
        for run_id, run in runs.items():
            truth = run["counts"][figure]
            assert (got[run_id] if isinstance(truth, dict) else got[run_id].get(None, 0)) == truth, (
                run_id,
                figure,
            )


def test_how_each_run_ended(loaded, expected):
    runs = {row["run_id"]: row for row in loaded.runs().iter_rows(named=True)}
    assert set(runs) == {*expected["dag_runs"], *expected["delegation_runs"]}
    failed = rows(
        loaded,
        "SELECT run_id, list(worker ORDER BY worker) FROM awp_workers WHERE status = 'failed' GROUP BY 1",
    )
    for run_id, truth in expected["dag_runs"].items():
        got = [runs[run_id][column] for column in ("engine", "workflow", "status", "chain_valid")]
        assert got == ["dag", truth["workflow"], truth["outcome"], truth["upstream_verify_chain"]]
        assert dict(failed).get(run_id, []) == (truth["agents_with_error_in_final_state"] or [])
    tool_calls = dict(
        rows(loaded, "SELECT run_id, used FROM awp_budgets WHERE resource = 'tool_calls' AND is_final")
    )
    columns = ("workflow", "parent_run_id", "status", "reason", "iterations", "budget_tokens")
    figures = ("workflow", "parent_run", "status", "reason", "total_iterations", "final_budget_tokens")
    for run_id, truth in expected["delegation_runs"].items():
        assert [runs[run_id][column] for column in columns] == [truth[figure] for figure in figures]
        assert (runs[run_id]["engine"], tool_calls.get(run_id)) == ("loop", truth["final_budget_tool_calls"])


def test_the_totals_of_the_views(loaded, expected):
    totals = expected["totals"]["delegation"]
    endings = loaded.runs("status").filter(engine="loop")
    assert endings["budget_tokens"].sum() == totals["final_budget_tokens_top_level"]
    assert (endings["runs"].sum(), endings["sub_runs"].sum()) == (
        totals["top_level_runs"],
        totals["sub_runs"],
    )
    assert dict(loaded.runs("model")["model", "total_tokens"].rows()) == totals["llm_total_tokens_by_model"]
    assert dict(loaded.runs("tool")["tool", "calls"].rows()) == totals["tool_calls_by_tool"]
    assert +Counter(dict(loaded.runs("gate")["gate", "rejected"].rows())) == totals["gate_rejections_by_gate"]
    denied = totals["tool_failures_by_cause"]["denied"]
    outcomes = rows(loaded, "SELECT outcome, count(*) FROM decisions WHERE producer = 'awp' GROUP BY 1")
    assert dict(outcomes) == {"denied": denied, "allowed": totals["tool_calls"] - denied}
    agents, counter = loaded.runs("agent"), expected["totals"]["dag"]["agent_executions_counter"]
    assert (agents["executions"].sum(), agents["errors"].sum()) == (sum(counter.values()), counter["error"])


def test_the_verdict_on_every_chain(samples, expected, lens):
    folder = samples / "awp" / "audit_chains"
    verdicts = {
        row["file"].rpartition("/")[2]: row for row in lens.audit_verify(folder).iter_rows(named=True)
    }
    assert set(verdicts) == set(expected["audit_chains"])
    for name, truth in expected["audit_chains"].items():
        got = verdicts[name]
        assert (got["entries"], got["valid"], got["head"]) == (
            truth["entries"],
            truth["upstream_verify_chain"],
            truth["last_hash"],
        )
        assert (got["first_bad_line"], got["first_bad_seq"]) == (
            truth["first_bad_line"],
            truth["first_bad_seq"],
        )
        assert (got["reason"] and got["reason"].split()[0]) == truth["failed_check"]
        assert [got["torn_line"]] == (truth["unparseable_lines"] or [None])
    lens.ingest(folder)
    stored = rows(lens, "SELECT file, valid, first_bad_line FROM awp_chains ORDER BY file")
    assert stored == [(row["file"], row["valid"], row["first_bad_line"]) for row in verdicts.values()]
