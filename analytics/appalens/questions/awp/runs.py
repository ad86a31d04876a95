"""The question `runs` with its views, and `audit verify`."""

from collections.abc import Mapping
from dataclasses import replace

from appalens.questions import catalog
from appalens.questions.dimensions import COHORTS, PERIODS
from appalens.questions.options import TIME_AND_RESOURCE_FILTERS
from appalens.questions.question import Bars, Drawn, Question, Unit, counts, labels, seconds, shares

RUNS = Question(
    name="runs",
    keys=("run_id",),
    figures={
        **seconds("duration_s"),
        **counts("workers", "tool_calls", "tool_failures", "tool_refusals", "gate_rejections"),
        **counts("traced_tokens", "budget_tokens"),
    },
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


def _runs_by(view: str, keys: tuple[str, ...], figures: Mapping[str, Unit], chart: Bars | Drawn) -> Question:
    # A manager names its workers.
    untrusted = ("worker",)
    return replace(
        RUNS, view=view, keys=keys, figures=figures, chart=chart, short=None, layout=None, untrusted=untrusted
    )


RUNS_BY_STATUS = replace(
    _runs_by(
        "status",
        ("engine", "status", "reason"),
        counts("runs", "sub_runs"),
        Bars(("runs", "sub_runs"), "runs"),
    ),
    dimensions=(*PERIODS, *COHORTS),
)
RUNS_BY_WORKFLOW = replace(
    _runs_by(
        "workflow",
        ("workflow",),
        {
            **counts("runs", "tokens", "tokens_per_run", "failed_run_tokens"),
            **shares("run_success_rate"),
            **seconds("run_time_s", "total_time_s"),
        },
        Bars(("tokens",), "tokens"),
    ),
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
)
RUNS_BY_SPENDER = replace(
    _runs_by(
        "spender",
        ("workflow", "role", "worker"),
        counts("runs", "traced_tokens", "repair_tokens") | shares("token_share"),
        Bars(("traced_tokens",), "traced tokens"),
    ),
    short=("runs", "traced_tokens", "repair_tokens", "token_share"),
)
RUNS_BY_PLATEAU = replace(
    _runs_by(
        "plateau",
        ("workflow", "run_id"),
        counts("iterations_after", "tokens_after"),
        Bars(("tokens_after",), "tokens after the score stopped rising"),
    ),
    short=("status", "best_score", "peak_iteration", "iterations_after", "tokens_after"),
)
RUNS_BY_LIMIT = _runs_by(
    "limit",
    ("workflow", "setting", "allowed"),
    counts("runs", "runs_at_limit", "most_used") | shares("median_used_share", "most_used_share"),
    Bars(("median_used_share",), "median use of the limit"),
)
RUNS_BY_MODEL = _runs_by(
    "model",
    ("model",),
    counts("calls", "total_tokens"),
    Bars(("prompt_tokens", "completion_tokens"), "traced tokens"),
)
RUNS_BY_BUDGET = _runs_by(
    "budget", ("run_id", "resource"), counts("used", "allowed") | shares("used_share"), Drawn("budgets")
)
RUNS_BY_TOOL = _runs_by(
    "tool", ("tool",), counts("calls", "ok", "failed"), Bars(("ok", "failed"), "tool calls")
)
RUNS_BY_GATE = _runs_by(
    "gate", ("gate",), counts("passed", "rejected"), Bars(("passed", "rejected"), "recorded verdicts")
)
RUNS_BY_FINDING = _runs_by(
    "finding", ("finding", "run_id", "subject"), counts("count"), Bars(("count",), "cases")
)
RUNS_BY_ITERATION = _runs_by("iteration", ("run_id", "iteration"), counts("workers"), Drawn("iterations"))
RUNS_BY_WORKER = _runs_by(
    "worker",
    ("run_id", "iteration", "worker"),
    counts("attempts"),
    Bars(("confidence",), "confidence", color_by="status"),
)
RUNS_BY_AGENT = _runs_by(
    "agent", ("agent",), counts("executions", "errors"), Bars(("executions",), "executions")
)

AUDIT_VERIFY = Question(
    name="audit_verify",
    keys=("file",),
    figures=counts("entries") | labels("first_bad_line", "first_bad_seq", "torn_line"),
    short=("entries", "valid", "first_bad_line", "reason", "head"),
    filters=(),
)


def run_view(by: str | None) -> Question:
    return catalog.find("runs", by) or RUNS_BY_STATUS
