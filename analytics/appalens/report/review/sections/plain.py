"""The section of a producer that has none of its own: what any producer's decisions show."""

from __future__ import annotations

from collections.abc import Iterator

from appalens.analysis.denials import denials
from appalens.policy.wording import counted
from appalens.report.review.facts import Facts
from appalens.report.review.model import Exhibit, Section

_COLUMNS = "tool checks conversations denied errors denial_rate denial_rate_low denial_rate_high"


def sections(facts: Facts, producer: str) -> Iterator[Section]:
    scope = facts.of(producer)
    total, tools = facts.row(denials, scope), facts.ask(denials, scope, by="tool")
    command = facts.command("denials --by tool --wide", facts.scope, producer=producer)
    yield Section(
        producer,
        f"{scope.abilities.label} decisions",
        f"Denied: {total['denied']:,} of {counted(total['decisions'], 'decision')}.",
        [Exhibit.of(f"{producer}_by_tool", "By tool", tools, _COLUMNS, command, notes=tools.notes)],
    )
