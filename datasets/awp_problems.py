"""Simulated AWP loops in which chosen problems are planted, each in a workflow of its own."""

from __future__ import annotations

from collections.abc import Collection
from datetime import UTC, datetime
from enum import StrEnum
from pathlib import Path
from random import Random

from appalens.datasets.awp_writer import Loop, Workflow

START = datetime(2026, 9, 14, 7, tzinfo=UTC)
HEALTHY = "digest"


class Problem(StrEnum):
    FAILED_RUN_TOKENS = "failed_run_tokens"  # every second run fails at its end
    COSTLY_GATE = "costly_gate"  # the gate critique sends two runs in three back, twice
    SCORE_PLATEAU = "score_plateau"  # every second run goes on for five iterations at one score
    LIMIT_ALWAYS_HIT = "limit_always_hit"  # the token limit is less than the work takes
    LIMIT_NEVER_APPROACHED = "limit_never_approached"  # it is AWP's default, hundreds of times the work
    COSTLY_WORKER = "costly_worker"  # the worker `search` takes 15 times as much as the others


WORKFLOWS = {
    Problem.FAILED_RUN_TOKENS: "contracts",
    Problem.COSTLY_GATE: "tenders",
    Problem.SCORE_PLATEAU: "forecast",
    Problem.LIMIT_ALWAYS_HIT: "audit-prep",
    Problem.LIMIT_NEVER_APPROACHED: "reminders",
    Problem.COSTLY_WORKER: "market-scan",
}
_TOKEN_LIMITS: dict[Problem | None, int] = {
    Problem.LIMIT_ALWAYS_HIT: 6_000,
    Problem.LIMIT_NEVER_APPROACHED: 10_000_000,
}


def make(folder: Path, problems: Collection[Problem] = (), *, runs: int = 12, seed: int = 1) -> None:
    """Write the healthy workflow and one for each problem, with a run every six hours."""
    for problem in (None, *problems):
        name = HEALTHY if problem is None else WORKFLOWS[problem]
        flow = Workflow(folder / name, START, Random(f"{seed} {name}"))
        for number in range(runs):
            _run(flow, problem, number)
            flow.tick(6 * 3600)


def _run(flow: Workflow, problem: Problem | None, number: int) -> None:
    run = Loop(flow, max_tokens=_TOKEN_LIMITS.get(problem, 100_000))
    size = flow.random.lognormvariate(0, 0.3)

    def delegate(score: float, *workers: str) -> None:
        run.decide("delegate", 0.7, tokens=round(1500 * size))
        for worker in workers:
            is_costly = problem is Problem.COSTLY_WORKER and worker == "search"
            run.spawn(worker)
            run.model_call(
                worker, round(size * flow.random.lognormvariate(8, 0.2) * (15 if is_costly else 1))
            )
            run.done(worker, score, score, round(score + flow.random.uniform(-0.01, 0.01), 3))

    delegate(0.6, "search", "check", "write")
    if run.used["tokens"] >= run.max_tokens:
        run.finish("partial", "budget_exhausted")
        return
    if problem is Problem.FAILED_RUN_TOKENS and number % 2:
        run.decide("complete", 0.5)
        run.finish("failed", "eval_fail")
        return
    if problem is Problem.SCORE_PLATEAU and number % 2:
        for _ in range(5):
            delegate(0.6, "write")
    elif problem is Problem.COSTLY_GATE and number % 3:
        for score in (0.75, 0.9):
            run.decide("complete", 0.8)
            run.reject("critique")
            delegate(score, "write")
    else:
        delegate(0.9, "write")
    run.decide("complete", 0.9)
    run.finish("complete", "complete")
