"""Questions about acp-runtime's sessions, and AWP's runs and audit trails."""

from collections.abc import Mapping
from dataclasses import replace

from appalens.questions import catalog
from appalens.questions.dimensions import COHORTS, PERIODS
from appalens.questions.filters import TIME_AND_RESOURCE_FILTERS
from appalens.questions.question import Bars, Drawn, Question, Unit, counts, dollars, labels, seconds, shares

_TIMES = seconds("p50_s", "p95_s", "without_wait_p50_s", "without_wait_p95_s")
_TOKENS = counts("input_tokens", "output_tokens", "total_tokens", "tokens_per_turn")
_COSTS = dollars("cost_usd", "cost_per_turn_usd")

SESSIONS = Question(
    name="sessions",
    summary="Show acp-runtime's sessions: turns, tool calls, permissions, latency, tokens and cost.",
    keys=("session_id",),
    figures={
        **counts("turns", "turns_completed", "turns_failed", "tool_calls", "tool_calls_failed"),
        **counts("allowed", "denied"),
        **_COSTS,
        **seconds("wait_s", "wait_p95_s", "turn_p95_s", "turn_without_wait_p95_s"),
        **_TOKENS,
    },
    short=(
        *("agent_type", "sessions", "turns", "turns_completed", "turns_failed", "tool_calls"),
        *("tool_calls_failed", "allowed", "denied", "total_tokens", "cost_usd", "cost_per_turn_usd"),
    ),
    chart=Drawn("turns"),
    filters=TIME_AND_RESOURCE_FILTERS,
    producer="acp",
)
SESSION_TOTALS = replace(SESSIONS, view="total", keys=("agent_type",), dimensions=(*PERIODS, *COHORTS))
SESSION_USAGE = replace(
    SESSIONS,
    view="usage",
    figures=_TOKENS | _COSTS,
    short=None,
    chart=Bars(("input_tokens", "output_tokens"), "tokens"),
)
SESSION_COSTS = replace(
    SESSIONS,
    view="cost",
    figures=counts("turns_with_cost", "tokens_per_turn") | _COSTS | dollars("usual_cost_per_turn_usd"),
    short=(
        "agent_type",
        "turns_with_cost",
        "cost_usd",
        "cost_per_turn_usd",
        "usual_cost_per_turn_usd",
        "stands_out",
    ),
    chart=Bars(("cost_per_turn_usd",), "dollars per turn", color_by="agent_type"),
)
SESSION_TURNS = replace(
    SESSIONS,
    view="turn",
    keys=("outcome", "error_type"),
    figures=counts("turns", "sessions") | _TIMES,
    short=None,
    chart=Bars(("turns",), "turns", color_by="outcome"),
)
SESSION_TOOLS = replace(
    SESSIONS,
    view="tool",
    keys=("kind", "outcome"),
    figures=counts("tool_calls", "sessions") | _TIMES,
    short=None,
    chart=Drawn("session_tools"),
)
SESSION_PERMISSIONS = replace(
    SESSIONS,
    view="permission",
    keys=("kind", "tool_kind", "outcome"),
    figures=counts("requests", "sessions") | seconds("wait_p50_s", "wait_p95_s"),
    short=None,
    chart=Drawn("session_permissions"),
)
SESSION_REQUESTS = replace(
    SESSIONS,
    view="request",
    keys=("request", "tool_kind"),
    figures=counts("requests", "allowed", "denied", "unanswered", "sessions")
    | seconds("wait_s", "wait_p50_s"),
    short=("requests", "allowed", "denied", "unanswered", "sessions", "wait_s", "possible_rule"),
    chart=Bars(("allowed", "denied", "unanswered"), "requests"),
    untrusted=("request",),
)
SESSION_LATENCY = replace(
    SESSIONS,
    view="latency",
    keys=("item",),
    figures=counts("items", "timed") | seconds("max_s") | _TIMES,
    short=None,
    chart=Drawn("session_latency"),
)
SESSION_OPENS = replace(
    SESSIONS,
    view="open",
    keys=("agent_type", "action", "outcome", "cause"),
    figures=counts("opens"),
    short=None,
    chart=Drawn("session_opens"),
)

RUNS = Question(
    name="runs",
    summary="Show AWP runs: how they ended, what they delegated and what they spent.",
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
    summary="Check the hash chains of AWP audit trails. Exits 1 if one is broken.",
    keys=("file",),
    figures=counts("entries") | labels("first_bad_line", "first_bad_seq", "torn_line"),
    short=("entries", "valid", "first_bad_line", "reason", "head"),
    filters=(),
)


def session_view(by: str | None) -> Question:
    if by in (None, "session"):
        return SESSIONS
    return catalog.find("sessions", by) or SESSION_TOTALS


def run_view(by: str | None) -> Question:
    return catalog.find("runs", by) or RUNS_BY_STATUS
