"""AWP in the review."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from datetime import datetime

from appalens.analysis import awp
from appalens.english import counted
from appalens.report.review.facts import Facts
from appalens.report.review.model import Section
from appalens.report.review.producers.awp import findings, spending
from appalens.report.review.producers.awp.views import VIEWS, runs_exhibit
from appalens.report.review.producers.base import ProducerReview


class AwpReview(ProducerReview):
    rules = (findings.in_runs, spending.in_workflows, findings.unfinished)
    headlines = ("run_success_rate", "tokens_per_run", "run_time_s", "evaluation_score", "denial_rate")

    def has_records(self, facts: Facts) -> bool:
        scope = facts.of(self.name)
        has_runs = any(facts.ask(awp.runs, scope, by=by).height for by in (None, "agent"))
        return has_runs or facts.ask(awp.findings, scope).height > 0

    def holds(self, facts: Facts) -> str:
        runs = facts.ask(awp.runs, facts.of(self.name), by=None)
        return counted(runs["parent_run_id"].null_count(), "AWP run")

    def times(self, facts: Facts) -> Sequence[datetime | None]:
        runs = facts.ask(awp.runs, facts.of(self.name), by=None)
        return [*runs["start_time"], *runs["end_time"]]

    def sections(self, facts: Facts) -> Iterator[Section]:
        runs = facts.ask(awp.runs, facts.of(self.name), by=None)
        sub_runs, valid = runs["parent_run_id"].count(), runs["chain_valid"]
        lead = f"{counted(runs.height - sub_runs, 'run')} and {counted(sub_runs, 'sub-run')}."
        if valid.count():
            lead += f" Audit chains that hold: {valid.sum():,} of {valid.count():,} that can be checked."
        yield Section("awp", "AWP runs", lead, [runs_exhibit(facts, by) for by in VIEWS])


REVIEW = AwpReview("awp")
