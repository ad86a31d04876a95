"""acp-runtime in the review."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from datetime import datetime

from appalens.analysis.sessions import sessions
from appalens.english import counted
from appalens.report.review.facts import Facts
from appalens.report.review.model import Section
from appalens.report.review.producers.acp import costs, findings, prompts
from appalens.report.review.producers.acp.views import VIEWS, sessions_exhibit
from appalens.report.review.producers.base import ProducerReview
from appalens.report.values import dollars


class AcpReview(ProducerReview):
    rules = (findings.failed_turns, findings.failed_opens, prompts.settled_prompts, costs.standing_out)
    headlines = (
        "cost_per_turn_usd",
        "tokens_per_turn",
        "turn_failure_rate",
        "wait_per_turn_s",
        "denial_rate",
    )

    def has_records(self, facts: Facts) -> bool:
        return any(facts.ask(sessions, facts.of(self.name), by=by).height for by in ("total", "open"))

    def holds(self, facts: Facts) -> str:
        total = facts.ask(sessions, facts.of(self.name), by="total")
        return counted(int(total["sessions"].sum()), "ACP session")

    def times(self, facts: Facts) -> Sequence[datetime | None]:
        total = facts.ask(sessions, facts.of(self.name), by="total")
        return [*total["first_time"], *total["last_time"]]

    def sections(self, facts: Facts) -> Iterator[Section]:
        lead = "No session was opened."
        for total in facts.ask(sessions, facts.of(self.name), by="total").to_dicts():
            requests = counted(total["permission_requests"], "permission request")
            lead = f"{counted(total['sessions'] or 0, 'session')} with {counted(total['turns'], 'turn')}."
            lead += f" Denied: {total['denied']:,} of {requests}."
            if total["cost_usd"] is not None:
                lead += f" They cost {dollars(total['cost_usd'])}."
        yield Section("acp", "ACP sessions", lead, [sessions_exhibit(facts, by) for by in VIEWS])


REVIEW = AcpReview("acp")
