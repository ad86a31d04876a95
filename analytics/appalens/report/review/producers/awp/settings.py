"""The ways in which a workflow's runs go wrong, and the settings behind each, as AWP 1.0.56 names them."""

from __future__ import annotations

from collections import Counter

import polars as pl

from appalens.report.review.producers.reasons import Reason, unknown_reason

STALLS = "termination.window and termination.min_confidence_delta"
WORKERS = "models.worker, and the instructions and tools that the manager gives this worker"

_THRESHOLDS = "evaluation.thresholds"
_REJECTIONS = "budget.max_rejected_completions"

_OF_GATES = {
    "critique": "critique.min_score_to_complete",
    "critique_delegate": "critique.min_score_to_delegate",
    "defect_category_cap": "critique.defect_category_hard_cap",
    "repair_fixpoint": "critique.max_repair_attempts",
    "eval": _THRESHOLDS,
    "max_workers_per_iteration": "budget.max_workers_per_iteration",
    "completion_circuit_breaker": _REJECTIONS,
    "plan_loop": "planning",
    "r31_plan_tool_closure": "the tools that worker_policy allows",
    "context_guard": "context_budget",
}
_READ_THE_RUNS = "Look at the example runs for what stopped them."
_LOOK_AT_AGENTS = "Look at the failing agents' models and retries."
_STALLED = Reason("the loop made no more progress", f"Look at {STALLS}.")
_STOPPED = Reason("a person or a signal stopped the work", _READ_THE_RUNS)
_NO_END = Reason("no end is recorded, as when a run is killed or still going", _READ_THE_RUNS)
_OF_STATUSES = {
    "finished_with_agent_errors": Reason("an agent failed", _LOOK_AT_AGENTS),
    "crashed_nothing_flushed": Reason("the engine left only a checkpoint, as after a crash", _LOOK_AT_AGENTS),
    "no_completion_file": _NO_END,
    "unfinished": _NO_END,
}
_OF_REASONS = {
    "budget_exhausted": Reason("a budget ran out", "Look at the limits under budget."),
    "max_rejected_completions": Reason("gates rejected the result too often", f"Look at {_REJECTIONS}."),
    "eval_fail": Reason("the result scored too low", f"Look at {_THRESHOLDS}."),
    "stall_detected": _STALLED,
    "forced_convergence": _STALLED,
    "plan_loop_stall": Reason("the manager kept planning and made no progress", "Look at planning."),
    "defect_category_cap": Reason(
        "one kind of defect came up too often", "Look at critique.defect_category_hard_cap."
    ),
    "partial_complete": Reason(
        "a budget ran out or the manager gave up, after some usable work",
        "Look at the limits under budget, and at the task.",
    ),
    "fail": Reason("the manager gave up or its call failed", "Look at the task and models.manager."),
    "user_stop": _STOPPED,
    "sigint": _STOPPED,
    "sigterm": _STOPPED,
}


def of_gate(gate: str) -> str:
    """The other gates check the deliverables, and have no threshold."""
    return _OF_GATES.get(gate, f"what the task says of its deliverables, and {_REJECTIONS}")


def endings(runs: pl.DataFrame) -> Counter[Reason]:
    """How many of these runs, none of which succeeded, ended in each way."""
    return Counter(_ending(status, reason) for status, reason in runs.select("status", "reason").rows())


def _ending(status: str, reason: str | None) -> Reason:
    if status == "budget_exceeded" and reason:  # the DAG engine names the limit
        return Reason(f"the limit {reason} was reached", f"Look at {reason}.")
    if status in _OF_STATUSES:
        return _OF_STATUSES[status]
    # Older versions of AWP wrote the reason as the status.
    code = reason or status
    return _OF_REASONS.get(code) or unknown_reason(code, _READ_THE_RUNS)
