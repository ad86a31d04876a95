"""The second half of an import: keep one copy of each record, and bring the model up to date.

It has a transaction of its own, because DuckDB writes a transaction's rows a second time if it deletes
any of them. The first half leaves a mark, so whoever next opens a store finishes an import that was killed.
"""

from collections import Counter

import duckdb

from appalens.store import model
from appalens.store.database import Database

UNSETTLED = "unsettled_from_source"


def mark(db: Database, first_source: int) -> None:
    db.execute("store/set_meta", key=UNSETTLED, value=str(first_source))


def settle(db: Database, *, whole: bool = False) -> dict[int, int]:
    """Finish the marked import, if there is one. Gives the number of repeats in each of its sources.

    `whole` says that the model cannot be updated in part, as it was just built over the repeats too.
    """
    if not (first := dict(db.rows("store/meta")).get(UNSETTLED)):
        return {}
    try:
        return _settle(db, int(first), whole)
    except duckdb.OutOfMemoryException:  # not every step can spill, and the store must not stay unsettled
        db.execute("store/lift_memory_limit")
        return _settle(db, int(first), whole)


def _settle(db: Database, first_source: int, whole: bool) -> dict[int, int]:
    db.execute("store/drop_affected")
    with db.transaction():
        repeats: Counter[int] = Counter()
        for query in ("store/drop_copies", "store/drop_record_copies"):
            repeats.update(dict(db.rows(query, first_source=first_source)))
        if whole:
            model.build(db)
        else:
            model.update(db, first_source)
        db.execute("store/set_meta", key=UNSETTLED, value=None)
    db.execute("store/drop_affected")  # DuckDB cannot drop it in the transaction that filled it
    return repeats
