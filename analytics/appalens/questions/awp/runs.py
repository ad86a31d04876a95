"""The question `runs` with its views, and `audit verify`."""

from dataclasses import replace
from functools import partial

from appalens.questions import catalog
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
RUNS_BY_STATUS = _view(
    view="status",
    keys=("engine", "status", "reason"),
    dimensions=(*PERIODS, *COHORTS),
    chart=Bars(("runs", "sub_runs"), "runs"),
)
RUNS_BY_WORKFLOW = _view(
    view="workflow",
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
)
RUNS_BY_SPENDER = _view(
    view="spender",
    keys=("workflow", "role", "worker"),
    short=("runs", "traced_tokens", "repair_tokens", "token_share"),
    chart=Bars(("traced_tokens",), "traced tokens"),
)
RUNS_BY_PLATEAU = _view(
    view="plateau",
    keys=("workflow", "run_id"),
    short=("status", "best_score", "peak_iteration", "iterations_after", "tokens_after"),
    chart=Bars(("tokens_after",), "tokens after the score stopped rising"),
)
RUNS_BY_LIMIT = _view(
    view="limit",
    keys=("workflow", "setting", "allowed"),
    chart=Bars(("median_used_share",), "median use of the limit"),
)
RUNS_BY_MODEL = _view(
    view="model", keys=("model",), chart=Bars(("prompt_tokens", "completion_tokens"), "traced tokens")
)
RUNS_BY_BUDGET = _view(view="budget", keys=("run_id", "resource"), chart=Drawn("budgets"))
RUNS_BY_TOOL = _view(view="tool", keys=("tool",), chart=Bars(("ok", "failed"), "tool calls"))
RUNS_BY_GATE = _view(view="gate", keys=("gate",), chart=Bars(("passed", "rejected"), "recorded verdicts"))
RUNS_BY_FINDING = _view(
    view="finding", keys=("finding", "run_id", "subject"), chart=Bars(("count",), "cases")
)
RUNS_BY_ITERATION = _view(view="iteration", keys=("run_id", "iteration"), chart=Drawn("iterations"))
RUNS_BY_WORKER = _view(
    view="worker",
    keys=("run_id", "iteration", "worker"),
    chart=Bars(("confidence",), "confidence", color_by="status"),
)
RUNS_BY_AGENT = _view(view="agent", keys=("agent",), chart=Bars(("executions",), "executions"))

AUDIT_VERIFY = Question(
    name="audit_verify",
    keys=("file",),
    short=("entries", "valid", "first_bad_line", "reason", "head"),
    filters=(),
)


def run_view(by: str | None) -> Question:
    return catalog.find("runs", by) or RUNS_BY_STATUS
