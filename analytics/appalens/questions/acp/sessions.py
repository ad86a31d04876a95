"""The question `sessions`, and its views."""

from dataclasses import replace

from appalens.questions import catalog
from appalens.questions.dimensions import COHORTS, PERIODS
from appalens.questions.options import TIME_AND_RESOURCE_FILTERS
from appalens.questions.question import Bars, Drawn, Question, counts, dollars, seconds

_TIMES = seconds("p50_s", "p95_s", "without_wait_p50_s", "without_wait_p95_s")
_TOKENS = counts("input_tokens", "output_tokens", "total_tokens", "tokens_per_turn")
_COSTS = dollars("cost_usd", "cost_per_turn_usd")

SESSIONS = Question(
    name="sessions",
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
    figures=counts("requests", "allowed", "denied", "timed_out", "unanswered", "sessions")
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


def session_view(by: str | None) -> Question:
    if by in (None, "session"):
        return SESSIONS
    return catalog.find("sessions", by) or SESSION_TOTALS
