"""The store's formats, and the way from each to the next.

`queries/schema/format_N/` holds the SQL that turns format N - 1 into N. A new store is an empty file
taken through all of them, so it cannot differ from one that was upgraded. To change a raw table, add a file
to the folder of the format that is not released yet. A released format has a frozen store in `tests/stores/`,
and never changes.
"""

from pathlib import Path

from appalens.ingest.local import machine_of
from appalens.ingest.records import keyed
from appalens.store.database import Database, sql_names

FORMAT_VERSION = 3


def define_keying(db: Database) -> None:
    """Define the macros that key hashes. The secret goes in as a table, since bound values are logged."""
    import pyarrow as pa

    with db.using(hashing=pa.table({"secret": [keyed.secret()]})):
        db.execute("store/keying")


def upgrade(db: Database, version: int) -> None:
    """Take a store from `version`, 0 for an empty file, to the current format. Call it in a transaction."""
    import pyarrow as pa  # here, so that a question does not wait for it

    paths = [path for (path,) in db.rows("store/paths")] if version else []
    machines = [machine_of(Path(path)) for path in paths]
    file_machines = pa.table(
        {"path": pa.array(paths, pa.string()), "machine": pa.array(machines, pa.string())}
    )
    define_keying(db)
    with db.using(file_machines=file_machines):
        for step in range(version + 1, FORMAT_VERSION + 1):
            for name in sql_names(f"schema/format_{step}"):
                db.execute(name)
    db.execute("store/set_meta", key="format_version", value=str(FORMAT_VERSION))
    db.execute("store/set_meta", key="model", value=None)  # so whoever opens it next builds the model anew
