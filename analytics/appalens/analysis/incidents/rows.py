"""Incidents as the rows of an answer."""

from __future__ import annotations

from collections.abc import Sequence

import polars as pl

from appalens.analysis.incidents.causes import Incident, find_incidents
from appalens.analysis.sampling import sample_of
from appalens.analysis.scope import Scope
from appalens.notes import Note
from appalens.questions.metric import Needs
from appalens.questions.units import Unit
from appalens.store.database import Database
from appalens.table import Table

_SCHEMA = pl.Schema(
    {
        "start": pl.Datetime("us"),
        "end": pl.Datetime("us"),
        "metric": pl.String(),
        "subject": pl.String(),
        "before": pl.Float64(),
        "during": pl.Float64(),
        "conversations": pl.Int64(),
        "ongoing": pl.Boolean(),
        "sets_apart": pl.List(pl.String),
        "began": pl.List(pl.String),
        "also": pl.List(pl.String),
    }
)


def incidents(db: Database, scope: Scope) -> Table:
    """One row per incident, in order of time. What recurs gets a note instead."""
    found = find_incidents(db, scope)
    if found is None:
        reason = "No check in the selection has both a time and a conversation, so incidents cannot be found."
        return Table.of(table_of([]), Note.warning(reason))
    notes = [_on_pattern(each) for each in found if each.lead.recurs]
    rows = table_of([each for each in found if not each.lead.recurs])
    if rows.is_empty():
        apart = "Apart from that, no" if notes else "No"
        return Table.of(rows, *notes, f"{apart} metric left its usual level by more than chance explains.")
    levels = {Needs.OUTCOMES: ["before", "during"]}
    return sample_of(db, scope).restrict(Table.of(rows, *notes), levels, by_policy=bool(scope.policies))


def _on_pattern(pattern: Incident) -> str:
    lead = pattern.lead
    what = lead.signal.name if lead.subject is None else f"{lead.signal.name} of {lead.subject}"
    before, during = (
        f"{level:.3g} s" if lead.signal.unit is Unit.SECONDS else f"{level:.1%}"
        for level in (lead.before, lead.during)
    )
    return (
        f"A pattern, not an incident: {what} rises from its usual level of {before} to {during} "
        f"{pattern.recurrence}. It affected {len(lead.conversations):,} conversations from "
        f"{lead.start:%Y-%m-%d} to {lead.end:%Y-%m-%d}."
    )


def table_of(found: Sequence[Incident]) -> pl.DataFrame:
    rows = [
        {
            "start": each.lead.start,
            "end": each.lead.end,
            "metric": each.lead.signal.name,
            "subject": each.lead.subject,
            "before": each.lead.before,
            "during": each.lead.during,
            "conversations": len(each.lead.conversations),
            "ongoing": each.lead.is_ongoing,
            "sets_apart": list(each.sets_apart),
            "began": list(each.began),
            "also": [signal.name for signal in each.also],
        }
        for each in found
    ]
    return pl.DataFrame(rows, _SCHEMA)
