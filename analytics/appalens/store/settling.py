"""The second half of an import: keep one copy of each record, and bring the model up to date.

It has a transaction of its own, because DuckDB writes a transaction's rows a second time if it deletes
any of them. The first half leaves a mark, so whoever next opens a store finishes an import that was killed.
"""

import logging
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

import duckdb

from appalens.errors import StoreError
from appalens.store import model
from appalens.store.database import Database, is_interruption

# Keys in `meta`.
UNSETTLED = "unsettled_from_source"
HAS_OLD_TEXT = "has_old_text"  # replaced values are still in the file's free pages, until it is written anew

log = logging.getLogger("appalens")


class ImportUndone(StoreError):
    """An import could not be finished, and the store is as it was before."""


def mark(db: Database, first_source: int) -> None:
    db.execute("store/set_meta", key=UNSETTLED, value=str(first_source))


def bring_up_to_date(db: Database) -> None:
    """Rebuild a model that other SQL built, and finish or undo an import that was left unsettled."""
    outdated = not model.is_current(db)
    try:
        if outdated:
            with _undone_on_failure(db):
                model.rebuild(db)
        settle(db, whole=outdated)
    except ImportUndone as undone:
        log.warning("warning: %s", undone)
        if outdated:
            model.rebuild(db)


def settle(db: Database, *, whole: bool = False) -> dict[int, int]:
    """Finish the marked import, if there is one. Gives the number of repeats in each of its sources.

    `whole` says that the model cannot be updated in part, as it was just built over the repeats too.
    """
    if not (first := _first_unsettled(db)):
        return {}
    with _undone_on_failure(db):
        return db.with_enough_memory(lambda: _settle(db, int(first), whole))


def _first_unsettled(db: Database) -> str | None:
    return dict(db.rows("store/meta")).get(UNSETTLED)


@contextmanager
def _undone_on_failure(db: Database) -> Iterator[None]:
    """Take the marked import out again if the model cannot be built with it, as it would lock the store."""
    first = _first_unsettled(db)
    try:
        yield
    except duckdb.Error as error:
        if not first or is_interruption(error) or isinstance(error, duckdb.FatalException):
            raise
        reason = str(error).splitlines()[0]
        with db.transaction():
            for (statement,) in db.rows("store/undo_statements"):
                db.connection.execute(statement, {"first_source": int(first)})
            db.execute("store/drop_progress")
            db.execute("store/set_meta", key=UNSETTLED, value=None)
        raise ImportUndone(
            f"the last import could not be finished and was undone ({reason}); the earlier data is intact. "
            "Check the disk, or load its files one at a time to find the cause"
        ) from error


def _settle(db: Database, first_source: int, whole: bool) -> dict[int, int]:
    with db.transaction():
        db.execute("store/rank_machines")
        repeats: Counter[int] = Counter()
        for kind in ("copies", "record_copies", "transcript_copies", "keyed_copies"):
            repeats.update(dict(db.rows(f"store/drop_{kind}", first_source=first_source)))
        outranks_others = db.holds("store/otherwise_redacted", first_source=first_source)
        if outranks_others and db.holds("store/drop_unredacted"):
            db.execute("store/set_meta", key=HAS_OLD_TEXT, value="yes")
        whole = whole or db.holds("store/changed_older", first_source=first_source)
        model.update(db, 0 if whole else first_source)
        db.execute("store/set_meta", key=UNSETTLED, value=None)
    return repeats
