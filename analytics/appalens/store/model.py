"""Builds the derived tables and views from the raw tables."""

import hashlib
import re
from collections.abc import Collection
from functools import cache

from appalens.ingest import producers
from appalens.store.database import Database, sql_names, sql_text

# The folders of `queries/model/`. Each may use what the earlier ones made.
_OF_PRODUCERS = tuple(producer.identifier for producer in producers.PRODUCERS)
FOLDERS = ("core", *_OF_PRODUCERS, "shared")

# What a producer can add to the shared model, as a table or view `_NAME_PART`. The files in `shared/` read
# all producers' rows of a part as `_gathered_PART`.
_PARTS = ("decisions", "work", "traits", "timeline", "steps")
_GATHER = "store/gather"

_CREATED = re.compile(r"^CREATE OR REPLACE (?:TABLE|VIEW|MACRO) (\w+)", re.MULTILINE)


def files(*folders: str) -> list[str]:
    """The queries of these folders of the model, in the order in which they run."""
    return [name for folder in folders for name in sql_names(f"model/{folder}")]


@cache
def version() -> str:
    """A hash of the model's SQL. A store built by other SQL is rebuilt, so corrections reach old data."""
    return hashlib.sha256("".join(map(sql_text, [*files(*FOLDERS), _GATHER])).encode()).hexdigest()


def is_current(db: Database) -> bool:
    return dict(db.rows("store/meta")).get("model") == version()


def build(db: Database) -> None:
    """Run `queries/model/` folder by folder, each in the order of its file names."""
    _run(db)
    made = _made_by(*FOLDERS) | {_gathered(part) for part in _PARTS}
    db.execute("store/set_meta", key="derived", value=" ".join(sorted(made)))
    db.execute("store/set_meta", key="model", value=version())


def _run(db: Database, up_to_date: Collection[str] = ()) -> None:
    for folder in FOLDERS:
        if folder == "shared":
            _gather(db)
        if folder not in up_to_date:
            for name in files(folder):
                db.execute(name)


def _gather(db: Database) -> None:
    for part in _PARTS:
        db.run_statements(_GATHER, view=_gathered(part), part=part, producers=producers_of(part))


def producers_of(part: str) -> list[str]:
    """The names of those that add this part to the shared model."""
    made = _made_by(*_OF_PRODUCERS)
    return [each.name for each in producers.PRODUCERS if f"_{each.identifier}_{part}" in made]


def _gathered(part: str) -> str:
    return f"_gathered_{part}"


def _made_by(*folders: str) -> set[str]:
    return {found for name in files(*folders) for found in _CREATED.findall(sql_text(name))}


def derived(db: Database) -> list[str]:
    """The names of all that the model made in this store."""
    return str(dict(db.rows("store/meta")).get("derived", "")).split()


def rebuild(db: Database) -> None:
    """Replace what other SQL built. Only that is dropped: a user's own tables stay."""
    with db.transaction():
        for (statement,) in db.rows("store/drop_statements", names=derived(db)):
            db.connection.execute(statement)
        build(db)


def update(db: Database, first_source: int) -> None:
    """Bring the model up to date with the sources from `first_source` on, as `build` would.

    APPA's part, the only one that gets large, is built for the affected conversations alone where that is
    safe. A table added to its files must also be named in `queries/store/merge_affected.sql`.
    """
    partial = _holds(db, "small_addition", first_source) and _holds(db, "affected", first_source)
    if partial:
        db.execute("store/enter_affected")
        for name in files("appa"):
            db.execute(name)
        if partial := _holds(db, "leave_affected", first_source):
            db.execute("store/merge_affected")
    up_to_date = []
    if partial:
        unaffected = _OF_PRODUCERS if _holds(db, "only_appa_added", first_source) else ["appa"]
        up_to_date = ["core", *unaffected]
    _run(db, up_to_date)


def _holds(db: Database, condition: str, first_source: int) -> bool:
    return bool(db.rows(f"store/{condition}", first_source=first_source)[0][0])
