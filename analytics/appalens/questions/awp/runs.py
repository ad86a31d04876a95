"""The question `runs` with its views, and `audit verify`."""

from dataclasses import replace
from functools import partial

from appalens.questions.dimensions import COHORTS, PERIODS
from appalens.questions.options import TIME_AND_RESOURCE_FILTERS
from appalens.questions.question import Bars, Drawn, Question

RUNS = Question(
    name="runs",
    keys=("run_id",),
    short=(
        *("workflow", "status", "reason", "duration_s", "workers", "tool_calls", "tool_failures"),
        *("tool_refusals", "gate_rejections", "traced_tokens", "budget_tokens"),
    ),
    layout="lists.runs",
    chart=Bars(("duration_s",), "duration", names=("workflow", "run_id"), color_by="status"),
    untrusted=("parent_worker",),
    filters=TIME_AND_RESOURCE_FILTERS,
    producer="awp",
)

# A manager names its workers.
_view = partial(replace, RUNS, short=None, layout=None, untrusted=("worker",))
RUN_VIEWS = {
    "status": _view(
        keys=("engine", "status", "reason"),
        dimensions=(*PERIODS, *COHORTS),
        chart=Bars(("runs", "sub_runs"), "runs"),
    ),
    "workflow": _view(
        keys=("workflow",),
        short=(
            "runs",
            "failed_runs",
            "runs_without_end",
            "run_success_rate",
            "tokens",
            "tokens_per_run",
            "failed_run_tokens",
            "run_time_s",
        ),
        chart=Bars(("tokens",), "tokens"),
    ),
    "spender": _view(
        keys=("workflow", "role", "worker"),
        short=("runs", "traced_tokens", "repair_tokens", "token_share"),
        chart=Bars(("traced_tokens",), "traced tokens"),
    ),
    "plateau": _view(
        keys=("workflow", "run_id"),
        short=("status", "best_score", "peak_iteration", "iterations_after", "tokens_after"),
        chart=Bars(("tokens_after",), "tokens after the score stopped rising"),
    ),
    "limit": _view(
        keys=("workflow", "setting", "allowed"),
        chart=Bars(("median_used_share",), "median use of the limit"),
    ),
    "model": _view(keys=("model",), chart=Bars(("prompt_tokens", "completion_tokens"), "traced tokens")),
    "budget": _view(keys=("run_id", "resource"), chart=Drawn("budgets")),
    "tool": _view(keys=("tool",), chart=Bars(("ok", "failed"), "tool calls")),
    "gate": _view(keys=("gate",), chart=Bars(("passed", "rejected"), "recorded verdicts")),
    "finding": _view(keys=("finding", "run_id", "subject"), chart=Bars(("count",), "cases")),
    "iteration": _view(keys=("run_id", "iteration"), chart=Drawn("iterations")),
    "worker": _view(
        keys=("run_id", "iteration", "worker"),
        chart=Bars(("confidence",), "confidence", color_by="status"),
    ),
    "agent": _view(keys=("agent",), chart=Bars(("executions",), "executions")),
}

AUDIT_VERIFY = Question(
    name="audit_verify",
    keys=("file",),
    short=("entries", "valid", "first_bad_line", "reason", "head"),
    filters=(),
)
