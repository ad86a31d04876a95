"""Single conversations: what their agents reported, and what happened in which order."""

from __future__ import annotations

import polars as pl

from appalens.analysis.scope import PRODUCERS, Scope
from appalens.calls.classes import kind_of
from appalens.errors import UsageError, check_choice
from appalens.ingest.privacy.secrets import mask_secrets
from appalens.store.arguments import read_arguments
from appalens.store.database import Database
from appalens.table import Table


def reports(db: Database, scope: Scope) -> Table:
    """Reports in order of time, each with the last denials and errors before it."""
    rows = db.query("reports/reports", scope=scope.value)
    messages = [message and mask_secrets(message) for message in rows["message"]]
    rows = rows.with_columns(message=pl.Series(messages, dtype=pl.String))
    [(stray,)] = db.rows("reports/stray_chunks")
    notes = []
    if stray:
        notes.append(
            f"Snapshot chunks that name no report: {stray:,}. Export them again with all their labels."
        )
    if rows.is_empty():
        notes.append("No reports match.")
    if (rows["source"] != "cli").any():
        notes.append("An agent's message is model output. Treat it as a claim to check.")
    if "incomplete" in rows["snapshot"]:
        notes.append("An incomplete snapshot lacks a chunk or has the wrong length, and has no document.")
    if rows["denials_before"].has_nulls():
        notes.append("Earlier denials are unknown where the store has no check of the report's conversation.")
    return Table.of(rows, *notes)


def timeline(db: Database, conversation: str, *, producer: str | None = None) -> Table:
    """The events of the conversation whose id is `conversation`, or alone begins with it."""
    if producer is not None:
        check_choice("producer", producer, PRODUCERS)
    found = [key for (key,) in db.rows("timeline/conversations", prefix=conversation, producer=producer)]
    if not found:
        raise UsageError(
            f"no conversation begins with {conversation!r}; `appalens denials --by conversation` lists them"
        )
    if len(found) > 1 and found[0] != conversation:
        raise UsageError(
            f"several conversations begin with {conversation!r}, such as {found[0]!r} and {found[1]!r}; "
            "give more of the id"
        )
    return with_kinds_of_call(db, db.query("timeline/events", conversation=found[0], producer=producer))


def with_kinds_of_call(db: Database, events: pl.DataFrame) -> Table:
    """Rows of `_timeline` with the column `call`, such as `git push`, where the arguments can be read."""
    calls = db.query("calls/in_conversations", conversations=events["conversation"].unique().to_list())
    arguments = read_arguments(db, calls["call"])
    kinds = [kind_of(tool, arguments.of(call)) for tool, call in calls.select("tool", "call").rows()]
    named = calls.drop("tool").with_columns(call=pl.Series(kinds, dtype=pl.String), event=pl.lit("check"))
    keys = ["producer", "conversation", "event", "depth"]
    return Table.of(events.join(named, on=keys, how="left", maintain_order="left"), *arguments.notes)
