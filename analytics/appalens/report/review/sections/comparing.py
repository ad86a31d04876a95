"""Before and after."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import polars as pl

from appalens.analysis.comparison import Side
from appalens.english import counted
from appalens.report.comparison import Axis, moved_tools, sizes_of
from appalens.report.labels import METRICS
from appalens.report.review.facts import Facts
from appalens.report.review.model import Exhibit, Section
from appalens.report.values import display


def sections(facts: Facts) -> Iterator[Section]:
    if not (found := facts.comparison):
        if facts.no_comparison:
            yield Section("comparison", "Before and after", f"No comparison: {facts.no_comparison}.")
        return
    overall = found.table.filter(pl.col("tool").is_null(), pl.col("metric").is_in(list(METRICS)))
    known = overall.filter(pl.col("before").is_not_null() | pl.col("after").is_not_null())
    traffic, sizes = sizes_of(overall)
    sides = []
    for name, side in (("before", found.before), ("after", found.after)):
        count = sizes[f"{name}_conversations"]
        size = f" ({counted(count, traffic.conversation)})" if count else ""
        sides.append(_in_words(facts, side) + size)
    limits = overall.drop_nulls("reason").group_by("reason", maintain_order=True).agg("metric").rows()
    notes = [
        *found.table.notes,
        *(f"{', '.join(map(METRICS.__getitem__, names))}: {why}." for why, names in limits),
    ]
    producer = found.after.scope.producer
    whose = "" if producer == "appa" else f"Of {producer.upper()}'s {traffic.conversation}s. "
    yield Section(
        "comparison",
        "Before and after",
        f"{whose}Before: {sides[0]}. After: {sides[1]}. "
        "A change is up or down only where its interval leaves out zero.",
        [
            changes_exhibit(facts, "rates", "Rates", Axis.POINTS.rows(known), notes=notes),
            changes_exhibit(facts, "amounts", "Amounts", Axis.RELATIVE.rows(known), notes=()),
            changes_exhibit(
                facts,
                "times",
                "Check time" if producer == "appa" else "Times",
                Axis.TIME.rows(known),
                notes=(),
            ),
            changes_exhibit(facts, "moved_tools", "Tools that moved", moved_tools(found.table), notes=()),
        ],
    )


def _in_words(facts: Facts, side: Side) -> str:
    if side.by_policy:
        return f"the policy “{facts.name(side)}”"
    if side.cohort:
        return side.label
    ends = (("from", side.scope.since), ("until", side.scope.until))
    return " ".join(f"{word} {display(time)}" for word, time in ends if time) or "all the time"


def changes_exhibit(
    facts: Facts, id: str, title: str, rows: pl.DataFrame, *, notes: Sequence[str]
) -> Exhibit:
    return Exhibit.of(
        id,
        title,
        rows,
        "metric tool before after change low high verdict",
        facts.compare_command(wide=True),
        (lambda charts: charts.changes(rows)) if rows["low"].count() else None,
        notes=notes,
    )
