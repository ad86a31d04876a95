"""The simulators plant problems in ACP sessions and AWP runs, and the review finds those and no others."""

import hashlib
import json
from datetime import UTC, datetime
from random import Random

import pytest
from acp_records import NOON_MS
from reviews import every, run

import appalens
from appalens.datasets import acp_problems, awp_problems
from appalens.datasets.acp_writer import Call, Run
from appalens.datasets.awp_writer import Loop, Workflow

# The id of each planted problem's finding, and the setting that it must name.
IN_RUNS = {
    "failed_run_tokens:contracts": "evaluation.thresholds",
    "costly_gate:tenders:critique": "critique.min_score_to_complete",
    "score_plateau:forecast": "termination.window",
    "limit_always_hit:audit-prep:max_total_tokens": "max_total_tokens",
    "limit_never_approached:reminders": "max_total_tokens",
    "costly_worker:market-scan:search": "models.worker",
}
ALLOWED = "always_allowed:execute_command:" + hashlib.sha256(b"git status").hexdigest()[:12]


def by_id(review):
    return {each["id"]: each for each in every(review)}


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("planted")
    acp_problems.make(folder / "acp", list(acp_problems.Problem))
    awp_problems.make(folder / "awp", list(awp_problems.Problem), runs=10)
    lens = appalens.open(folder / "store.duckdb")
    lens.ingest(folder / "acp", folder / "awp", content="summary")
    return lens


def test_each_problem_in_sessions_is_in_the_top(planted):
    review = planted.review(producer="acp")
    assert set(review.findings["id"]) == {
        ALLOWED,
        "always_refused:execute_command:" + hashlib.sha256(b"git push --force").hexdigest()[:12],
        "costly_sessions:demo-coder",
        "costly_agent:demo-reviewer",
    }
    found = by_id(review)[ALLOWED]
    assert "exactly this command" in found["next_step"]
    assert "git status" in [row["request"] for row in run(found["command"])]
    assert "npm install" not in review.to_json() + review.to_html()


def test_each_problem_in_runs_leads_the_review(planted):
    review = planted.review(producer="awp")
    found = every(review)
    assert {each["id"] for each in found if each["severity"] != "low"} == set(IN_RUNS)
    assert {each["id"] for each in found[: len(IN_RUNS)]} == set(IN_RUNS)
    runs = planted.runs()
    for each in found[: len(IN_RUNS)]:
        workflow = each["id"].split(":")[1]
        assert workflow in each["title"]
        assert IN_RUNS[each["id"]] in each["next_step"]
        assert any(name in each["detail"] for name in runs.filter(workflow=workflow)["run_id"])
        assert run(each["command"])


def test_with_no_problem_the_review_is_quiet(lens, tmp_path):
    acp_problems.make(tmp_path / "acp")
    awp_problems.make(tmp_path / "awp")
    lens.ingest(tmp_path / "acp", tmp_path / "awp", content="summary")
    review = lens.review()
    assert review.summary.startswith("A quiet period")
    assert {each["kind"] for each in every(review)} <= {"failed_turns"}


def test_a_finding_can_be_decided_and_has_a_trend(planted, tmp_path):
    config, saved = tmp_path / "appalens.toml", tmp_path / "review.json"
    config.write_text(
        f'[[decision]]\nfinding = "{ALLOWED}"\nverdict = "intended"\nreason = "We like to know."\n'
    )
    saved.write_text(planted.review(producer="acp").to_json())
    review = planted.review(producer="acp", config=config, previous=saved)
    assert review.decided["id"].to_list() == [ALLOWED]
    assert {each["trend"] for each in json.loads(review.to_json())["findings"]} == {"same"}


def sessions_that_ask(folder, calls):
    for number in range(4):
        session = Run(f"s{number}", NOON_MS + number * 10**6, traced=number % 2 == 0).open()
        for _ in range(6):
            session.turn("a", calls)
        session.write(folder / f"s{number}" / "runtime.log")
    return folder


def test_no_rule_is_suggested_for_a_kind_or_a_dangerous_command(lens, tmp_path):
    commands = ("rm -rf build", "git status && rm -rf .")
    calls = [Call("execute_command", "git status", "allowed", wait_ms=9000, target=each) for each in commands]
    calls.append(Call("write_file", "Edit a.py", "allowed", wait_ms=1))  # by a program
    folder = sessions_that_ask(tmp_path / "acp", calls)
    lens.ingest(folder)
    rows = lens.sessions("request")
    assert rows["request", "requests", "wait_s"].rows() == [(None, 48, 48 * 9), (None, 24, 0.024)]
    assert any("--content summary" in note.for_terminal() for note in rows.notes if hasattr(note, "level"))
    [by_kind] = every(lens.review())
    assert "too wide for a rule" in by_kind["next_step"]

    lens.ingest(folder, content="summary")
    found = every(lens.review())
    assert {each["title"].split("“")[1].split("”")[0] for each in found} == set(commands)
    assert all(each["severity"] == "low" and each["next_step"].startswith("Keep this") for each in found)


def test_a_resumed_session_does_not_stand_out_for_the_turns_that_were_lost(lens, tmp_path):
    for number, (action, cost) in enumerate([*[("start", 0.1)] * 9, ("resume", 5), ("start", 5)]):
        session = Run(f"s{number}", NOON_MS, traced=False).open(action).turn("a", cost=cost)
        session.write(tmp_path / "acp" / f"s{number}" / "runtime.log")
    lens.ingest(tmp_path / "acp")
    rows = lens.sessions("cost")["session_id", "usual_cost_per_turn_usd", "stands_out"].rows()
    assert [*rows[:2], rows[-1]] == [("s10", 0.1, True), ("s0", 0.1, False), ("s9", 0.1, None)]


def test_a_loop_that_stalls_to_its_limit_and_fails_is_one_finding(lens, tmp_path):
    flow = Workflow(tmp_path / "stuck", datetime(2026, 3, 1, tzinfo=UTC), Random(1))
    for _ in range(3):
        loop = Loop(flow, max_tokens=5000)
        for score in (0.3, 0.5, 0.52, 0.49, 0.5):
            loop.decide("delegate", tokens=1000)
            loop.done("writer", score, score, score)
        loop.finish("partial", "budget_exhausted")
    lens.ingest(flow.folder)
    assert set(lens.runs("plateau")["peak_iteration", "iterations_after", "tokens_after"].rows()) == {
        (2, 3, 3000)
    }
    [found] = json.loads(lens.review().to_json())["findings"]
    assert found["id"] == "score_plateau:stuck"
    assert {each["kind"] for each in found["symptoms"]} == {"limit_always_hit", "failed_run_tokens"}


DENIAL = "a permission was denied, which may have been right"
CRASH = "the agent crashed or answered with an error"


@pytest.mark.parametrize(
    ("errors", "why", "advice"),
    [
        (["PROCESS_ERROR"] * 3, f"In 3 turns, {CRASH}.", "Read the agent's own log"),
        (["TURN_TIMEOUT"], "In 1 turn, the time allowed for a turn ran out.", "allow them more time"),
        (["NEW_CODE"] * 2, "In 2 turns, the record says only “NEW_CODE”.", "Read the runtime's log"),
        # A few refusals are normal, so the advice is about the crash. Many are the problem themselves.
        (
            ["PERMISSION_DENIED"] * 2 + ["PROCESS_ERROR"],
            f"In 2 turns, {DENIAL}. In 1 turn, {CRASH}.",
            "Read the agent's own log",
        ),
        (
            ["PERMISSION_DENIED"] * 8 + ["PROCESS_ERROR"],
            f"In 8 turns, {DENIAL}. In 1 turn, {CRASH}.",
            "See which requests are denied",
        ),
    ],
)
def test_failed_turns_say_why_and_get_the_advice_for_that(lens, tmp_path, errors, why, advice):
    session = Run("s", NOON_MS).open()
    for error in [*errors, *[None] * 10]:
        session.turn("a", error=error)
    session.write(tmp_path / "acp" / "runtime.log")
    lens.ingest(tmp_path / "acp")
    found = by_id(lens.review())["failed_turns"]
    assert found["cause"] == why
    assert advice in found["next_step"]


def test_failed_opens_say_why(lens, tmp_path):
    for number, (action, error) in enumerate([("start", "-32000"), ("load", "-32000"), ("start", "ENOENT")]):
        session = Run(f"s{number}", NOON_MS + number * 10**6).open(action, error)
        session.write(tmp_path / "acp" / f"s{number}" / "runtime.log")
    lens.ingest(tmp_path / "acp")
    found = by_id(lens.review())["failed_opens"]
    assert found["cause"] == (
        "In 2 attempts, the agent needed someone to sign in (-32000). "
        "In 1 attempt, the agent's program or folder was not found (ENOENT)."
    )
    assert found["next_step"] == "Sign in to the agent."


def test_failed_runs_say_why_and_every_run_is_counted(lens, tmp_path):
    flow = Workflow(tmp_path / "flow", datetime(2026, 3, 1, tzinfo=UTC), Random(1))
    # Two codes of one meaning count together, and so outnumber the commonest single code.
    reasons = [*["stall_detected", "forced_convergence"] * 2, *["eval_fail"] * 3, *["new_code"] * 2, "fail"]
    for reason in reasons:
        loop = Loop(flow)
        loop.decide("complete", tokens=1000)
        loop.finish("partial", reason)
    lens.ingest(flow.folder)
    found = by_id(lens.review())
    why = (
        "In 4 runs, the loop made no more progress. In 3 runs, the result scored too low. "
        "In 2 runs, the record says only “new_code”. Other reasons account for 1 run."
    )
    assert found["failed_run_tokens:flow"]["cause"] == found["unfinished_runs"]["cause"] == why
    assert "termination.window" in found["failed_run_tokens:flow"]["next_step"]
