"""The question `sessions`, and its views."""

from dataclasses import replace
from functools import partial

from appalens.questions import catalog
from appalens.questions.dimensions import COHORTS, PERIODS
from appalens.questions.options import TIME_AND_RESOURCE_FILTERS
from appalens.questions.question import Bars, Drawn, Question

SESSIONS = Question(
    name="sessions",
    keys=("session_id",),
    short=(
        *("agent_type", "sessions", "turns", "turns_completed", "turns_failed", "tool_calls"),
        *("tool_calls_failed", "allowed", "denied", "total_tokens", "cost_usd", "cost_per_turn_usd"),
    ),
    chart=Drawn("turns"),
    filters=TIME_AND_RESOURCE_FILTERS,
    producer="acp",
)
SESSION_TOTALS = replace(SESSIONS, view="total", keys=("agent_type",), dimensions=(*PERIODS, *COHORTS))

_view = partial(replace, SESSIONS, short=None)
SESSION_USAGE = _view(view="usage", chart=Bars(("input_tokens", "output_tokens"), "tokens"))
SESSION_COSTS = _view(
    view="cost",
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
SESSION_TURNS = _view(
    view="turn", keys=("outcome", "error_type"), chart=Bars(("turns",), "turns", color_by="outcome")
)
SESSION_TOOLS = _view(view="tool", keys=("kind", "outcome"), chart=Drawn("session_tools"))
SESSION_PERMISSIONS = _view(
    view="permission", keys=("kind", "tool_kind", "outcome"), chart=Drawn("session_permissions")
)
SESSION_REQUESTS = _view(
    view="request",
    keys=("request", "tool_kind"),
    short=("requests", "allowed", "denied", "unanswered", "sessions", "wait_s", "possible_rule"),
    chart=Bars(("allowed", "denied", "unanswered"), "requests"),
    untrusted=("request",),
)
SESSION_LATENCY = _view(view="latency", keys=("item",), chart=Drawn("session_latency"))
SESSION_OPENS = _view(
    view="open", keys=("agent_type", "action", "outcome", "cause"), chart=Drawn("session_opens")
)


def session_view(by: str | None) -> Question:
    if by in (None, "session"):
        return SESSIONS
    return catalog.find("sessions", by) or SESSION_TOTALS
