"""Deleting conversations from the store."""

from __future__ import annotations

from collections.abc import Callable
from datetime import date
from functools import partial
from typing import TYPE_CHECKING, Annotated

from appalens.api.base import Base, Names, answer, listed
from appalens.english import counted
from appalens.errors import StoreError, UsageError
from appalens.notes import Note
from appalens.questions.options import Conditions, Option

if TYPE_CHECKING:
    from appalens.api.result import Result
    from appalens.table import Table

_Confirm = Callable[["Result"], bool]

_NO_MATCH = "Nothing matches, so nothing was deleted."
_NOT_AGREED = Note("Nothing was deleted.", terminal="Add --yes to delete.")


class Forgetting(Base):
    def forget(
        self,
        *,
        before: Annotated[
            str | date | None, Option("Those that ended before this, such as 90d or 3mo.", "TIME")
        ] = None,
        conversation: Annotated[Names | None, Option("The one with this whole id.", "ID")] = None,
        where: Annotated[Conditions, Option("Those that ran on such a resource.", "NAME=VALUE")] = None,
        yes: Annotated[bool, Option("Delete without asking.")] = False,
        confirm: _Confirm | None = None,
    ) -> Result:
        """Delete whole conversations from the store, for good.

        It lists them and asks first. They must meet all the conditions given. Their hooks, reports and
        content go too, and metrics stay. Loading the same files again does not bring them back, unless
        one that was chosen by `before` has resumed.

        In Python, nothing is deleted without `yes`, unless `confirm` is given and agrees to the rows.

        Example: appalens forget --before 90d
        """
        from appalens.analysis.conditions import read_conditions
        from appalens.analysis.forgetting import mark_for_removal
        from appalens.analysis.times import parse_time
        from appalens.store.forgetting import remove

        ids = tuple(listed(conversation))
        if conversation is not None and not ids:
            raise UsageError("conversation lists no id; give one, or leave it out")
        last, conditions = parse_time(before, "before", for_deletion=True), read_conditions(where)
        if not (last or ids or conditions):
            raise UsageError("nothing is chosen; give --before TIME, --conversation ID or --where NAME=VALUE")
        mark = partial(mark_for_removal, before=last, ids=ids, where=conditions)

        with self._store.read(sealed=False) as db:  # with `yes`, only to refuse a store that is missing
            shown = None if yes else answer("forget", mark(db))
        if shown is not None and shown.is_empty():
            return answer("forget", shown, _NO_MATCH)
        if shown is not None and not (confirm and confirm(shown)):
            return answer("forget", shown, _NOT_AGREED)

        size = self.path.stat().st_size
        with self._store.write() as db:
            rows = mark(db)
            if shown is not None and not rows.equals(shown):
                raise StoreError(f"{self.path} changed in the meantime, so nothing was deleted; try again")
            if rows.is_empty():
                return answer("forget", rows, _NO_MATCH)
            remove(db, self.path)
        done = f"Deleted {extent(rows)}. The store went from {_mb(size)} to {_mb(self.path.stat().st_size)}."
        rest = "The source files, and earlier exports and reviews, still have them."
        return answer("forget", rows, done, rest)


def extent(rows: Table) -> str:
    """Such as "2 conversations (310 records)"."""
    conversations, records = rows["conversation"].count(), int(rows["records"].sum())
    return f"{counted(conversations, 'conversation')} ({counted(records, 'record')})"


def _mb(size: int) -> str:
    return f"{size / 1e6:,.1f} MB"
