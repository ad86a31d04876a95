"""The question `sessions`, and its views."""

from dataclasses import replace
from functools import partial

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

_view = partial(replace, SESSIONS, short=None)
# By the `by` that selects each. An agent, a period or a cohort splits the totals.
SESSION_VIEWS = {
    "session": SESSIONS,
    "total": replace(SESSIONS, keys=("agent_type",), dimensions=(*PERIODS, *COHORTS)),
    "usage": _view(chart=Bars(("input_tokens", "output_tokens"), "tokens")),
    "cost": _view(
        short=(
            *("agent_type", "turns_with_cost", "cost_usd"),
            *("cost_per_turn_usd", "usual_cost_per_turn_usd", "stands_out"),
        ),
        chart=Bars(("cost_per_turn_usd",), "dollars per turn", color_by="agent_type"),
    ),
    "turn": _view(keys=("outcome", "error_type"), chart=Bars(("turns",), "turns", color_by="outcome")),
    "tool": _view(
        keys=("kind", "outcome"), chart=Bars(("tool_calls",), "tool calls", ("kind",), stack_by="outcome")
    ),
    "permission": _view(
        keys=("kind", "tool_kind", "outcome"),
        chart=Bars(("requests",), "requests", ("tool_kind",), stack_by="outcome"),
    ),
    "request": _view(
        keys=("request", "tool_kind"),
        short=("requests", "allowed", "denied", "unanswered", "sessions", "wait_s", "possible_rule"),
        chart=Bars(("allowed", "denied", "unanswered"), "requests"),
        untrusted=("request",),
    ),
    "latency": _view(keys=("item",), chart=Drawn("session_latency")),
    "open": _view(
        keys=("agent_type", "action", "outcome", "cause"),
        chart=Bars(("opens",), "opens", ("agent_type", "action"), stack_by="outcome"),
    ),
}
