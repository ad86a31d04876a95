"""Removes whole conversations from the store, and keeps imports from bringing them back.

A conversation that was forgotten for its age is let in again if it turns out not to have ended.

Forgetting and importing work alike. They find each record's conversation, mark the records that go, and copy
the others: from the store into a fresh file, or from an import held in memory into the store. So a forgotten
record is never written.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import NamedTuple

import polars as pl

from appalens.ingest.producers import PRODUCERS
from appalens.store import formats, model, rewriting
from appalens.store.database import Database, sql_names
from appalens.store.file import Store

PLACEHOLDER = "[forgotten]"
LONGEST_ID_WORDS = 12  # a longer id, counted in runs of letters and digits, is not found inside a file's name

# In DuckDB's usual blocks of 256 KiB, a small store is mostly padding, and would not shrink.
SMALL_STORE_BYTES, SMALL_BLOCK_BYTES = 256 * 2**20, 64 * 2**10

_KEPT = "_kept_"  # the prefix of the views in `queries/forget/kept.sql`


def find_owners(db: Database) -> None:
    """Fill the temporary tables `_records` and `_conversations`, from which to choose what goes."""
    db.execute("forget/marks")
    db.execute("forget/stored_owners")
    _place_records(db)
    db.execute("forget/conversations")


def remove(db: Database, path: Path) -> None:
    """Replace the store by one without the records in `_gone`. `db` cannot be used afterwards."""
    ((checks, forgotten_checks),) = db.rows("forget/counted_checks")
    db.execute("forget/origins_held", is_import=False)
    _define_what_stays(db)
    with rewriting.replacement(db, path) as fresh:
        block_bytes = SMALL_BLOCK_BYTES if path.stat().st_size < SMALL_STORE_BYTES else None
        rewriting.copy_store(db, fresh, left_empty=model.derived(db), prefix=_KEPT, block_bytes=block_bytes)
        with Store(fresh).write() as new:  # which builds the model
            ((checks_left, _),) = new.rows("forget/counted_checks")
            forgotten_checks += checks - checks_left
            new.execute("store/set_meta", key="forgotten_checks", value=str(forgotten_checks))


def anything_forgotten(db: Database) -> bool:
    return db.holds("forget/any")


class Admission(NamedTuple):
    left_out: dict[int, int]  # the number of records, by source
    resumed: int  # conversations that were forgotten for their age, and are back


def admit(
    db: Database, rows_of: Callable[[str], object], append: Callable[[], None], finish: Callable[[], None]
) -> Admission:
    """Let `append` fill raw tables in memory, and copy to the store the records that were not forgotten.

    `rows_of` gives a table of the import as it was read. `finish` runs on the store, in the same transaction.
    """
    db.execute("forget/marks")
    with db.using(**{f"incoming_{name}": rows_of(name) for name in ("spans", "logs", "documents")}):
        db.execute("forget/marks_of_format_2")
    db.execute("forget/origins_held", is_import=True)
    with rewriting.attached(db, ":memory:"):
        store = rewriting.use(db, rewriting.OTHER)
        formats.upgrade(db, 0)
        append()
        for name in model.files("core", "awp"):  # which runs belong together
            db.execute(name)
        _place_records(db)
        ((resumed,),) = db.rows("forget/went_on")
        db.execute("forget/choose_again")
        db.execute("forget/gone")
        left_out = dict(db.rows("forget/left_out"))
        _define_what_stays(db)
        not_raw = [name for (name,) in db.rows("forget/other_tables")]
        with db.transaction():
            rewriting.copy_rows(db, store, left_out=not_raw, prefix=_KEPT)
            rewriting.use(db, store)
            db.execute("forget/note_went_on")
            if resumed:  # their earlier records may be in what was read before
                db.execute("store/drop_progress")
            finish()
        db.run_statements("forget/drop_temporary")
    return Admission(left_out, resumed)


def _place_records(db: Database) -> None:
    for name in sql_names("forget/owners"):
        db.execute(name)
    for producer in PRODUCERS:
        if producer.conversation_key:
            db.execute("forget/stated_by_attribute", producer=producer.name, key=producer.conversation_key)
    db.execute("forget/placing")


def _define_what_stays(db: Database) -> None:
    texts = [text for (text,) in db.rows("forget/texts") if text]
    candidates = {text: _possible_ids(text) for text in texts}
    frame = pl.DataFrame({"text": list(set().union(*candidates.values()))}, {"text": pl.String})
    with db.using(candidates=frame):
        forgotten = {text for (text,) in db.rows("forget/marked_ids")}
    rows = [(text, _without(ids & forgotten, text)) for text, ids in candidates.items() if ids & forgotten]
    with db.using(reworded=pl.DataFrame(rows, {"text": pl.String, "replacement": pl.String}, orient="row")):
        db.execute("forget/kept", placeholder=PLACEHOLDER)


def _possible_ids(text: str) -> set[str]:
    """Only hashes of ids are kept, so every part of a path or a sentence that could be one is tried."""
    return set().union(*map(_runs_of_words, re.split(r"[\s/\\]", text)))


@cache
def _runs_of_words(name: str) -> frozenset[str]:
    words = list(re.finditer(r"[^\W_]+", name))
    return frozenset(
        name[first.start() : last.end()]
        for place, first in enumerate(words)
        for last in words[place : place + LONGEST_ID_WORDS]
    )


def _without(ids: set[str], text: str) -> str:
    longest_first = "|".join(map(re.escape, sorted(ids, key=len, reverse=True)))
    return re.sub(rf"(?<![^\W_])(?:{longest_first})(?![^\W_])", PLACEHOLDER, text)
