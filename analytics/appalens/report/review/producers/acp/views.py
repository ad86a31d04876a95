"""The tables of acp-runtime's sessions. None of them holds prompts, replies or arguments."""

from appalens.analysis.sessions import sessions
from appalens.report.review.facts import Facts
from appalens.report.review.model import Exhibit
from appalens.report.review.sections.views import view

# The title and the columns of each.
VIEWS = {
    "agent": (
        "By agent",
        "agent_type sessions turns turns_failed tool_calls denied turn_p95_s total_tokens cost_usd "
        "cost_per_turn_usd",
    ),
    "turn": ("Turns, by outcome", "outcome error_type turns sessions p50_s p95_s without_wait_p95_s"),
    "permission": ("Permission requests", "kind tool_kind outcome requests sessions wait_p50_s wait_p95_s"),
    "tool": ("Tool calls", "kind outcome tool_calls sessions p50_s p95_s without_wait_p95_s"),
    "open": ("Attempts to open a session", "agent_type action outcome cause opens last_time"),
}


def sessions_exhibit(facts: Facts, by: str) -> Exhibit:
    return view(facts, sessions, by, *VIEWS[by], scope=facts.of("acp"), chart=by not in ("agent", "open"))
