"""acp-runtime in the review."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from datetime import datetime

from appalens.analysis.sessions import sessions
from appalens.policy.wording import counted
from appalens.report.review.facts import Facts
from appalens.report.review.findings.rules import FactsRule
from appalens.report.review.model import Section
from appalens.report.review.producers.acp import costs, findings, prompts, sections
from appalens.report.review.producers.base import ProducerReview


class AcpReview(ProducerReview):
    rules = (
        FactsRule(findings.in_sessions),
        FactsRule(prompts.settled_prompts),
        FactsRule(costs.standing_out),
    )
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
        return sections.sections(facts)


REVIEW = AcpReview("acp")
