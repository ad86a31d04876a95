"""Before and after for ACP and AWP, on simulated sessions and runs whose figures are worked out by hand."""

from datetime import UTC, datetime
from random import Random

import polars as pl
import pytest
from acp_records import NOON_MS
from typer.testing import CliRunner

import appalens
from appalens.cli import app
from appalens.datasets.acp_writer import Call, Run
from appalens.datasets.awp_writer import Dag, Loop, Workflow

APRIL = "..2026-04-01"


def write_sessions(folder):
    """Eight sessions of two turns for each agent. `dear` uses three times the tokens, and is refused once."""
    for agent, factor, answer in (("cheap", 1, "allowed"), ("dear", 3, "denied")):
        for number in range(8):
            run = Run(f"{agent}-{number}", NOON_MS + number * 60_000, agent=agent, traced=False).open()
            tokens = (factor * (1000 + 100 * number), 0)
            run.turn("a", tokens=tokens, cost=0.01 * factor)
            call = Call("execute_command", "ls", answer, wait_ms=4000)
            run.turn("b", [call], tokens=tokens, cost=0.02 * factor).write(
                folder / run.session / "runtime.log"
            )


def write_runs(folder):
    """From April, runs use another worker model, and the large workflow runs more. Neither changes."""
    for month, model, small, large in ((3, "old", 12, 3), (4, "new", 3, 12)):
        for name, tokens, count in (("small", 1000, small), ("large", 9000, large)):
            start = datetime(2026, month, 5, tzinfo=UTC)
            flow = Workflow(folder / name, start, Random(f"{name}{month}"), worker_model=model)
            for number in range(count):
                run = Loop(flow)
                run.decide("complete", tokens=tokens + 100 * (number % 3 - 1))
                run.finish("complete", "complete")


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("agents")
    write_sessions(folder / "acp")
    write_runs(folder / "awp")
    lens = appalens.open(folder / "store.duckdb")
    lens.ingest(folder / "acp", folder / "awp")
    return lens


def by_metric(result):
    return {row["metric"]: row for row in result.filter(pl.col("tool").is_null()).to_dicts()}


def command(store, words):
    return CliRunner().invoke(
        app, ["compare", *words.split(), "--db", str(store.path)], catch_exceptions=False
    )


def test_agents_are_sides(store):
    result = store.compare("agent=cheap", "agent=dear")
    rows = by_metric(result)
    expected = {
        "turn_failure_rate": (0, 0.5),
        "tokens_per_turn": (1350, 4050),
        "cost_per_turn_usd": (0.01, 0.03),
        "permission_requests_per_turn": (0.5, 0.5),
        "wait_per_turn_s": (2, 2),
        "turn_p95_s": (5.1, 5.1),
        "denial_rate": (0, 1),
    }
    for metric, values in expected.items():
        assert (rows[metric]["before"], rows[metric]["after"]) == pytest.approx(values), metric
    assert [rows[name]["verdict"] for name in ("tokens_per_turn", "cost_per_turn_usd")] == ["up", "up"]
    assert (rows["tokens_per_turn"]["after_conversations"], rows["tokens_per_turn"]["after_n"]) == (8, 16)
    assert not {"stuck_rate", "error_rate", "tokens_per_run"} & set(rows)
    assert "percent of before" in str(result.chart().to_dict())


def test_another_mix_of_workflows_moves_only_the_plain_figure(store):
    result = store.compare(APRIL, producer="awp")
    rows = by_metric(result)
    plain, adjusted = rows["tokens_per_run"], rows["tokens_per_run_mix_adjusted"]
    assert (plain["before"], plain["after"], plain["verdict"]) == (2600, 7400, "inconclusive")
    assert (adjusted["before"], adjusted["after"]) == pytest.approx((5000, 5000))
    assert adjusted["verdict"] in ("same", "inconclusive")
    assert "the traffic may have changed" in plain["reason"]
    assert not {"stuck_rate", "error_rate", "p95_s", "tokens_per_turn"} & set(rows)


@pytest.mark.parametrize(
    "sides, workflow, tokens, runs",
    [
        (("model=old", "model=new"), None, (2600, 7400), (15, 15)),
        ((None, "worker_model=new"), "small", (1000, 1000), (12, 3)),
        (("workflow=small", "workflow=large"), None, (1000, 9000), (15, 15)),
        ((APRIL, None), "large", (9000, 9000), (3, 12)),
    ],
)
def test_models_and_workflows_are_sides_and_filters(store, sides, workflow, tokens, runs):
    row = by_metric(store.compare(*sides, workflow=workflow))["tokens_per_run"]
    assert (row["before"], row["after"], row["before_n"], row["after_n"]) == (*tokens, *runs)


@pytest.mark.parametrize(
    "words, code, said",
    [
        ("--after agent=dear --fail-on cost_per_turn_usd", 1, "$0.030"),
        ("--before agent=dear --fail-on cost_per_turn_usd", 0, "8 sessions, 16 turns"),
        ("--after model=new --fail-on tokens_per_run_mix_adjusted", 0, "15 runs"),
        ("--after model=new --fail-on evaluation_score", 2, "needs evaluated runs"),
        ("--after agent=dear --fail-on error_rate", 2, "acp does not record it"),
        ("--after model=new --fail-on error_rate", 2, "awp does not record it"),
        ("--after agent=dear --fail-on stuck_rate", 2, "acp does not record it"),
        ("--after agent=dear --tool execute_command", 0, "8 conversations, 8 decisions"),
        ("--after agent=dear --tool execute_command --fail-on tokens_per_turn", 2, "is of whole turns"),
        ("--after agent=deer", 2, "choose from cheap, dear"),
        ("--after agent=dear --producer awp", 2, "only ACP records the agent"),
        ("--workflow smal", 2, "choose from large, small"),
        ("--before model=old --after model=simulated-large", 2, "worker_model=NAME"),
    ],
)
def test_the_command(store, words, code, said):
    done = command(store, words)
    assert (done.exit_code, said in done.output) == (code, True), done.output


def test_a_review_reports_what_got_worse(store):
    review = store.review(before="agent=cheap", after="agent=dear")
    assert "the cost per turn rose from $0.010 to $0.030" in review.summary
    ids = [*review.findings["id"], *review.more_findings["id"]]
    assert "regression:cost_per_turn_usd" in ids
    assert "Tokens per turn" in review.to_html()


def test_runs_that_fail_or_are_killed_never_pass_the_gate(lens, cli, tmp_path):
    flow = Workflow(tmp_path / "flow", datetime(2026, 3, 1, tzinfo=UTC), Random(1))
    for number in range(16):
        flow.tick(3600)
        if number >= 12:
            Loop(flow).decide("delegate")
            continue
        run = Dag(flow)
        run.agent("only", 0.9, error="it broke" if number >= 8 else None)
        run.finish()
    lens.ingest(flow.folder)
    row = by_metric(lens.compare())["run_success_rate"]
    assert (row["before"], row["after"]) == (1, 0)
    assert cli("compare", "--fail-on", "run_success_rate").exit_code == 2
    outcomes = lens.runs(by="workflow").select("runs", "failed_runs", "runs_without_end", "run_success_rate")
    assert outcomes.rows() == [(16, 4, 4, 8 / 12)]
    ended = ("--before", "..2026-03-01T08:30", "--after", "2026-03-01T08:30..2026-03-01T12:30")
    assert cli("compare", *ended, "--fail-on", "run_success_rate").exit_code != 2


@pytest.mark.parametrize(
    "killed_before, killed_after, code, said",
    [
        (0, 1, 0, "leaves out the runs with no recorded end"),
        (0, 2, 2, "2 of 20 runs after have no recorded end"),
        (2, 0, 2, "2 of 20 runs before have no recorded end"),
    ],
)
def test_no_gate_passes_over_many_unended_runs(lens, tmp_path, killed_before, killed_after, code, said):
    for month, killed in ((3, killed_before), (4, killed_after)):
        flow = Workflow(tmp_path / "flow", datetime(2026, month, 5, tzinfo=UTC), Random(month))
        for number in range(20):
            run = Loop(flow)
            if number < killed:
                run.decide("delegate", tokens=90_000)
            else:
                run.decide("complete", tokens=1000 + number)
                run.finish("complete", "complete")
    lens.ingest(tmp_path / "flow")
    done = command(lens, f"--before {APRIL} --fail-on tokens_per_run")
    assert (done.exit_code, said in " ".join(done.output.split())) == (code, True), done.output
    amounts = ["tokens_per_run_mix_adjusted", "run_time_s", "iterations_per_run", "gate_rejections_per_run"]
    amounts.append("run_success_rate")
    rows = by_metric(lens.compare(APRIL, fail_on=amounts))
    assert [rows[name]["gate"] == "not_computable" for name in amounts] == [code == 2] * len(amounts)
