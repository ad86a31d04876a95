"""Deleting conversations from the store."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import date

from appalens.api.base import Base
from appalens.api.result import Result
from appalens.errors import StoreError, UsageError
from appalens.notes import Note
from appalens.questions.forgetting import FORGET
from appalens.table import Table

_NO_MATCH = "Nothing matches, so nothing was deleted."
_NOT_AGREED = Note("Nothing was deleted.", terminal="Add --yes to delete.", python="Pass yes=True to delete.")


class Forgetting(Base):
    def forget(
        self,
        *,
        before: str | date | None = None,
        conversation: str | Iterable[str] | None = None,
        where: str | Sequence[str] | Mapping[str, object] | None = None,
        yes: bool = False,
        confirm: Callable[[Result], bool] | None = None,
    ) -> Result:
        """The conversations that ended `before` a time, have an id, or ran `where`. With `yes`, delete them.

        Several of the three must all hold. Without `yes`, they are deleted only if `confirm` is given and
        agrees to the rows. Loading their records again does not bring them back.
        """
        from appalens.analysis.conditions import read_conditions
        from appalens.analysis.forgetting import ConversationChoice, mark_for_removal
        from appalens.analysis.times import parse_time
        from appalens.store.forgetting import remove

        ids = (conversation,) if isinstance(conversation, str) else tuple(conversation or ())
        if conversation is not None and not ids:
            raise UsageError("conversation lists no id; give one, or leave it out")
        choice = ConversationChoice(parse_time(before, "before"), ids, read_conditions(where))
        if choice == ConversationChoice():
            raise UsageError("nothing is chosen; give --before TIME, --conversation ID or --where NAME=VALUE")

        with self._store.read(sealed=False) as db:  # with `yes`, only to refuse a store that is missing
            shown = None if yes else Result.answering(FORGET, mark_for_removal(db, choice))
        if shown is not None and shown.is_empty():
            return _answer(shown, _NO_MATCH)
        if shown is not None and not (confirm and confirm(shown)):
            return _answer(shown, _NOT_AGREED)

        size = self.path.stat().st_size
        with self._store.write() as db:
            rows = mark_for_removal(db, choice)
            if shown is not None and not rows.equals(shown):
                raise StoreError(f"{self.path} changed in the meantime, so nothing was deleted; try again")
            if rows.is_empty():
                return _answer(rows, _NO_MATCH)
            remove(db, self.path)
        done = f"Deleted {extent(rows)}. The store went from {_mb(size)} to {_mb(self.path.stat().st_size)}."
        rest = "The source files, and earlier exports and reviews, still have them."
        return _answer(rows, done, rest)


def _answer(rows: Table, *notes: str) -> Result:
    return Result.answering(FORGET, Table.of(rows, *notes))


def extent(rows: Table) -> str:
    """Such as "2 conversations (310 records)"."""
    conversations, records = rows["conversation"].count(), int(rows["records"].sum())
    plural = "" if conversations == 1 else "s"
    return f"{conversations:,} conversation{plural} ({records:,} record{'' if records == 1 else 's'})"


def _mb(size: int) -> str:
    return f"{size / 1e6:,.1f} MB"
