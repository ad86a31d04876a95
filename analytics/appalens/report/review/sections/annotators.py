"""What annotators answered."""

from __future__ import annotations

from collections.abc import Iterator

from appalens.analysis.runtime import annotators
from appalens.analysis.scope import Scope
from appalens.policy.wording import counted
from appalens.report.review.facts import Facts
from appalens.report.review.model import Exhibit, Section


def sections(facts: Facts) -> Iterator[Section]:
    rows = facts.ask(annotators)
    if rows.height:
        calls, unrestricted = int(rows["calls"].sum()), int(rows["unrestricted"].sum())
        lead = f"Annotators answered {counted(calls, 'call')}, and left {unrestricted:,} unrestricted."
        yield Section("annotators", "Annotators", lead, [annotators_exhibit(facts, facts.scope)])


def annotators_exhibit(facts: Facts, scope: Scope) -> Exhibit:
    return Exhibit.of(
        "annotators",
        "Answers, by annotator and tool",
        facts.ask(annotators, scope),
        "annotator tool calls unrestricted inconsistent answers time_s p95_s",
        facts.command("annotators", scope),
    )
