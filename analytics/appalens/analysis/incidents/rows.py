"""Incidents as the rows of an answer."""

from __future__ import annotations

from collections.abc import Sequence

import polars as pl

from appalens.analysis.incidents.causes import Incident, find_incidents
from appalens.analysis.incidents.symptoms import load_sources
from appalens.analysis.sampling import sample_of
from appalens.analysis.scope import Scope
from appalens.notes import Note
from appalens.questions.metric import Needs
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
    """One row per incident, in order of time."""
    sources = load_sources(db, scope)
    if all(rows.is_empty() for rows in sources.values()):
        reason = "No check in the selection has both a time and a conversation, so incidents cannot be found."
        return Table.of(table_of([]), Note.warning(reason))
    found = find_incidents(db, sources)
    if not found:
        return Table.of(table_of([]), "No metric left its usual level by more than chance explains.")
    levels = {Needs.OUTCOMES: ["before", "during"]}
    return sample_of(db, scope).restrict(Table.of(table_of(found)), levels, by_policy=bool(scope.policies))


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
