"""OpenAPPA in the review. It is the main subject, so its rules and sections are in the shared folders."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from datetime import datetime

from appalens.report.review.facts import Facts
from appalens.report.review.findings import annotators, approvals, blocks, cohorts, incidents, runtime
from appalens.report.review.model import Section
from appalens.report.review.producers.base import ProducerReview
from appalens.report.review.sections import appa


class AppaReview(ProducerReview):
    rules = (
        blocks.scattered,
        blocks.loops,
        incidents.incidents,
        cohorts.worse_than_the_rest,
        runtime.around_checks,
        runtime.slower_with_depth,
    )
    policy_rules = (
        blocks.by_tool,
        blocks.selector_misses,
        approvals.asked_of_people,
        annotators.answers,
    )
    record_name = "APPA-checked call"
    headlines = ("stuck_rate", "block_rate", "denial_rate", "error_rate", "p95_s")

    def has_records(self, facts: Facts) -> bool:
        return bool(facts.extent["records"]) or super().has_records(facts)

    def times(self, facts: Facts) -> Sequence[datetime | None]:
        return [facts.extent["first_time"], facts.extent["last_time"]]

    def sections(self, facts: Facts) -> Iterator[Section]:
        return appa.sections(facts)


REVIEW = AppaReview("appa")
