"""acp-runtime's sessions. No view that they read holds prompts, replies or arguments."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from appalens.analysis.sessions import sessions
from appalens.policy.wording import counted
from appalens.report.review.facts import Facts
from appalens.report.review.model import Exhibit, Section
from appalens.report.review.producers.views import View
from appalens.report.values import dollars

_SESSIONS = {
    "agent": View(
        "By agent",
        "agent_type sessions turns turns_failed tool_calls denied turn_p95_s total_tokens cost_usd "
        "cost_per_turn_usd",
        has_chart=False,
    ),
    "turn": View("Turns, by outcome", "outcome error_type turns sessions p50_s p95_s without_wait_p95_s"),
    "permission": View(
        "Permission requests", "kind tool_kind outcome requests sessions wait_p50_s wait_p95_s"
    ),
    "tool": View("Tool calls", "kind outcome tool_calls sessions p50_s p95_s without_wait_p95_s"),
    "open": View(
        "Attempts to open a session", "agent_type action outcome cause opens last_time", has_chart=False
    ),
}


def sessions_exhibit(facts: Facts, by: str) -> Exhibit:
    view, rows = _SESSIONS[by], facts.ask(sessions, facts.of("acp"), by=by)
    command = facts.command(f"sessions --by {by} --wide", facts.scope)
    exhibit = Exhibit.of(f"sessions_by_{by}", view.title, rows, view.columns, command)
    if view.has_chart:
        return replace(exhibit, draw=lambda charts: charts.chart_for("sessions", rows))
    return exhibit


def sections(facts: Facts) -> Iterator[Section]:
    lead = "No session was opened."
    for total in facts.ask(sessions, facts.of("acp"), by="total").to_dicts():
        lead = (
            f"{counted(total['sessions'] or 0, 'session')} with {counted(total['turns'], 'turn')}. "
            f"Denied: {total['denied']:,} of {counted(total['permission_requests'], 'permission request')}."
        )
        if total["cost_usd"] is not None:
            lead += f" They cost {dollars(total['cost_usd'])}."
    yield Section("acp", "ACP sessions", lead, [sessions_exhibit(facts, by) for by in _SESSIONS])
