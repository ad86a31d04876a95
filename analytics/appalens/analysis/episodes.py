"""What agents did after a denial: episodes, retry loops, stuck conversations and undeclared tools."""

from __future__ import annotations

from appalens.analysis.grouping import By, Grouping
from appalens.analysis.scope import Scope
from appalens.errors import UsageError
from appalens.once import only_once
from appalens.questions.appa import EPISODES
from appalens.store.database import Database
from appalens.table import Table

LOOP = 3  # an episode with this many denials is a retry loop

_HEURISTIC = "Episodes are a heuristic. Without the event log, a retry looks like any other call of the tool."


def episodes(db: Database, scope: Scope, *, by: By = None) -> Table:
    """How many episodes were resolved, and how fast. By tool unless `by` says otherwise."""
    grouping = Grouping.for_question(EPISODES, by)
    rows = grouping.query(db, "denials/episodes", scope, loop=LOOP)
    return Table.of(
        grouping.arrange(db, rows, "unresolved", "episodes"), _HEURISTIC, *_blind_spots(db, scope)
    )


def retry_loops(db: Database, scope: Scope, *, min_denials: int = LOOP) -> Table:
    """The episodes with at least `min_denials` denials, longest first."""
    if min_denials < 1:
        raise UsageError(f"min_denials cannot be {min_denials}; give 1 or more")
    rows = db.query("denials/retry_loops", scope=scope.value, loop=min_denials)
    total = f"Loops: {rows.height:,}. Conversations with one: {rows['conversation'].n_unique():,}."
    return Table.of(rows, total, _HEURISTIC, *_blind_spots(db, scope))


def stuck_conversations(db: Database, scope: Scope) -> Table:
    """One row per conversation and tool that it stayed stuck on."""
    rows = db.query("denials/stuck", scope=scope.value)
    notes = ["A conversation that was still running when the export ended may yet have recovered."]
    if unknown := _unknowns(db, scope)["stuck"]:
        notes.append(f"Denials or errors that lack the records to tell, and are left out: {unknown:,}.")
    return Table.of(rows, *notes)


def undeclared_tools(db: Database, scope: Scope) -> Table:
    """Tools that the policy does not name. `declared_since`: it has had a decision since its last refusal."""
    rows = db.query("denials/undeclared", scope=scope.value)
    notes = []
    if rows["tool"].has_nulls():
        notes.append("Without its span, an error names no tool.")
    if unknown := _unknowns(db, scope)["error_type"]:
        notes.append(f"Errors of unknown type, which may be undeclared tools too: {unknown:,}.")
    return Table.of(rows, *notes)


def _blind_spots(db: Database, scope: Scope) -> list[str]:
    unplaced = _unknowns(db, scope)["conversation"]
    return [f"Denials that name no conversation, and so are in no episode: {unplaced:,}."] if unplaced else []


@only_once
def _unknowns(db: Database, scope: Scope) -> dict[str, int]:
    return db.query("denials/unknowns", scope=scope.value).row(0, named=True)
