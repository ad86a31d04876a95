"""Where in a workflow's file to look, for each way in which its runs go wrong, as AWP 1.0.56 names it."""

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
_OF_REASONS = {
    "budget_exhausted": "the limits under budget",
    "max_rejected_completions": _REJECTIONS,
    "eval_fail": _THRESHOLDS,
    "stall_detected": STALLS,
    "forced_convergence": STALLS,
    "plan_loop_stall": "planning",
    "defect_category_cap": "critique.defect_category_hard_cap",
    "fail": "the task and models.manager, as the manager gave up or its call failed",
}


def of_gate(gate: str) -> str:
    """The other gates check the deliverables, and have no threshold."""
    return _OF_GATES.get(gate, f"what the task says of its deliverables, and {_REJECTIONS}")


def of_ending(status: str, reason: str | None) -> str:
    if status == "budget_exceeded" and reason:
        return reason  # the DAG engine names the limit
    if status in ("finished_with_agent_errors", "crashed_nothing_flushed"):
        return "the failing agents' models and retries"
    return _OF_REASONS.get(reason or "", "the example runs for what stopped them")
