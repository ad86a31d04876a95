"""Chooses what to forget, and says what that would remove."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime

from appalens.analysis.conditions import Condition, check_attribute
from appalens.analysis.scope import Scope
from appalens.errors import UsageError
from appalens.notes import Note
from appalens.store import forgetting
from appalens.store.database import Database
from appalens.table import Table


@dataclass(frozen=True)
class ConversationChoice:
    """The conversations that meet all that is given."""

    before: datetime | None = None  # they ended before this
    ids: tuple[str, ...] = ()
    where: tuple[Condition, ...] = ()


def mark_for_removal(db: Database, choice: ConversationChoice) -> Table:
    """One row for each conversation that would go. `store.forgetting.remove` can then remove them."""
    for condition in choice.where:
        check_attribute(db, condition.attribute)
    forgetting.find_owners(db)
    notes = _check_ids(db, choice.ids)
    conditions = Scope(where=choice.where).value["conditions"]
    ((undated,),) = db.rows(
        "forget/choose", before=choice.before, ids=list(choice.ids) or None, conditions=conditions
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
