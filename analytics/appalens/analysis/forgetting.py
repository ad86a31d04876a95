"""Chooses what to forget, and says what that would remove."""

from __future__ import annotations

from datetime import UTC, datetime

from appalens.analysis.conditions import Condition, check_attribute
from appalens.analysis.scope import Scope
from appalens.errors import UsageError
from appalens.notes import Note
from appalens.store import forgetting
from appalens.store.database import Database
from appalens.table import Table


def mark_for_removal(
    db: Database, *, before: datetime | None, ids: tuple[str, ...], where: tuple[Condition, ...]
) -> Table:
    """One row for each conversation that meets all that is given, such as having ended `before` a time.
    `store.forgetting.remove` can then remove them."""
    for condition in where:
        check_attribute(db, condition.attribute)
    forgetting.find_owners(db)
    notes = _check_ids(db, ids)
    conditions = Scope(where=where).value["conditions"]
    ((undated,),) = db.rows(
        "forget/choose",
        now=datetime.now(UTC).replace(tzinfo=None),
        before=before,
        ids=list(ids) or None,
        conditions=conditions,
    )
    db.execute("forget/gone")
    if undated:
        notes.append(
            Note.warning(
                f"Conversations that stay, as no record says when they ended: {undated:,}. "
                "Load the runtime's stderr log to date them, or forget them by id."
            )
        )
    ((loose,),) = db.rows("forget/loose")
    if loose:
        notes.append(
            Note.warning(
                f"Records that stay, as they name no conversation and may be of one that stays: {loose:,}. "
                "They go with the last conversation of their trace or file."
            )
        )
    return Table.of(db.query("forget/preview"), *notes)


def unchecked(db: Database) -> list[str]:
    """Says which forgotten conversations went on, so that their calls cannot be checked against a guard."""
    ((left_out, without_start),) = db.rows("forget/unchecked")
    notes = []
    if left_out:
        notes.append(
            f"Conversations that cannot be checked, because they went on after they were forgotten: "
            f"{left_out:,}. Their calls are kept out of this store; load them into a new one to check them."
        )
    if without_start:
        notes.append(
            f"Conversations that cannot be checked in full, because their start was forgotten before they "
            f"resumed: {without_start:,}. Load their earlier files or appa.db again."
        )
    return notes


def _check_ids(db: Database, ids: tuple[str, ...]) -> list[Note]:
    """Only a whole id will do: a prefix would choose another conversation when the command is run again."""
    notes = []
    for id, is_stored, is_forgotten, part_of, begins in db.rows("forget/find", ids=list(ids)):
        if is_stored:
            continue
        if is_forgotten:
            notes.append(Note(f"{id!r} is forgotten already."))
        elif part_of:
            raise UsageError(f"{id!r} is a part of the conversation {part_of!r}, which goes only as a whole")
        elif begins:
            raise UsageError(f"no conversation has the id {id!r}; give a whole id, such as {begins!r}")
        else:
            raise UsageError(
                f"no conversation has the id {id!r}; `appalens denials --by conversation` lists them"
            )
    return notes
