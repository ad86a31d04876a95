"""Builds the derived tables and views from the raw tables.

`build` runs all of `queries/model/`. After an import, `update` runs only what can have changed. It leaves out
the views and macros, which hold no rows, and each folder whose `when.sql` says that it has nothing to do.
"""

import hashlib
import re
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
_CONDITION = "when"

_CREATED = re.compile(r"^CREATE OR REPLACE (?:TABLE|VIEW|MACRO) (\w+)", re.MULTILINE)
_STATEMENT = re.compile(r"^\w.*?;$", re.MULTILINE | re.DOTALL)
_DEFINED = re.compile(r"^CREATE OR REPLACE (?:VIEW|MACRO) (\w+)", re.MULTILINE)
_SUBJECT = re.compile(r"(?:CREATE OR REPLACE|COMMENT ON) \w+ (\w+)")


def files(*folders: str) -> list[str]:
    """The queries of these folders of the model, in the order in which they run."""
    found = (name for folder in folders for name in sql_names(f"model/{folder}"))
    return [name for name in found if not name.endswith(f"/{_CONDITION}")]


@cache
def version() -> str:
    """A hash of the model's SQL. A store built by other SQL is rebuilt, so corrections reach old data."""
    return hashlib.sha256("".join(map(sql_text, [*files(*FOLDERS), _GATHER])).encode()).hexdigest()


def is_current(db: Database) -> bool:
    return dict(db.rows("store/meta")).get("model") == version()


def build(db: Database) -> None:
    """Run `queries/model/` folder by folder, each in the order of its file names."""
    for folder in FOLDERS:
        if folder == "shared":
            for part in _PARTS:
                db.run_statements(_GATHER, view=_gathered(part), part=part, producers=producers_of(part))
        for name in files(folder):
            db.execute(name)
    made = _made_by(*FOLDERS) | {_gathered(part) for part in _PARTS}
    db.execute("store/set_meta", key="derived", value=" ".join(sorted(made)))
    db.execute("store/set_meta", key="model", value=version())


def producers_of(part: str) -> list[str]:
    """The names of those that add this part to the shared model."""
    made = _made_by(*_OF_PRODUCERS)
    return [each.name for each in producers.PRODUCERS if f"_{each.identifier}_{part}" in made]


def is_empty(db: Database, folder: str) -> bool:
    """Whether a producer's folder is sure to have had no records to work on."""
    condition = f"model/{folder}/{_CONDITION}"
    return condition in sql_names(f"model/{folder}") and not db.holds(condition, first_source=0)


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
        db.run_statements("store/drop_statements", names=derived(db))
        build(db)


def update(db: Database, first_source: int) -> None:
    """Make the model what `build` would. No record of a source before `first_source` may have changed."""
    for folder in FOLDERS:
        if not (folder == "appa" and _update_affected_conversations(db, first_source)):
            _refill(db, folder, first_source)


def _update_affected_conversations(db: Database, first_source: int) -> bool:
    """APPA's part is the only one that gets large. Gives False where updating some of it would not be safe.

    A table added to its files must also be named in `queries/store/merge_affected.sql`.
    """
    # The runtime's own records have no traces, by which to find the affected.
    if db.holds(f"model/appa/25_own_records/{_CONDITION}"):
        return False
    for condition in ("store/small_addition", f"model/appa/{_CONDITION}"):
        if not db.holds(condition, first_source=first_source):
            return False
    is_safe = db.holds("store/affected", first_source=first_source)
    if is_safe:
        db.execute("store/enter_affected")
        _refill(db, "appa", first_source)
        is_safe = db.holds("store/leave_affected")
    if is_safe:
        db.execute("store/merge_affected")
    db.run_statements("store/drop_affected")
    return is_safe


def _refill(db: Database, folder: str, first_source: int) -> None:
    conditions = [name for name in sql_names(f"model/{folder}") if name.endswith(f"/{_CONDITION}")]
    idle = tuple(
        name.removesuffix(_CONDITION) for name in conditions if not db.holds(name, first_source=first_source)
    )
    for name in files(folder):
        if not name.startswith(idle) and (statements := _without_definitions(name)):
            db.execute(name, statements)


def statements_in(name: str) -> list[str]:
    """DuckDB's parser would take long to tell this. A statement begins a line, and its semicolon ends one."""
    return _STATEMENT.findall(sql_text(name))


def _without_definitions(name: str) -> str:
    """The file without its lasting views and macros, and the comments on them."""
    defined = _DEFINED.findall(sql_text(name))
    kept = []
    for statement in statements_in(name):
        subject = _SUBJECT.match(statement)
        if not subject or subject[1] not in defined:
            kept.append(statement)
    return "\n".join(kept)
