"""Writes the store anew into a fresh file, which then takes its place.

DuckDB reuses the space of deleted rows, but neither clears it nor gives it back. Only a copy does both.
"""

from __future__ import annotations

import logging
import os
import shutil
import stat
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import duckdb

from appalens.errors import StoreError
from appalens.store.database import Database, is_interruption

OTHER = "_other"  # the name of an attached database in `queries/rewrite/`

MOST_GROWTH = 1.4
LARGE_IMPORT = 100_000  # an import of this many new records fills its blocks, so its growth is needed

_NEEDED = "needed_bytes"
_AS_IT_IS = "as it is"  # a file cannot hold its own final size, so the next import measures it

log = logging.getLogger("appalens")


def rewrite(db: Database, path: Path) -> None:
    """Replace the store at `path`, which `db` has open for writing, by a copy without its unused space."""
    with replacement(db, path) as fresh:
        copy_store(db, fresh)


@contextmanager
def replacement(db: Database, path: Path) -> Iterator[Path]:
    """Gives the path of a file to write, and renames that over the store at the end.

    `db` has the store open for writing, which keeps other processes out, and cannot be used afterwards.
    A kill leaves the old store or the new one, and a folder that the next replacement removes.
    """
    path = path.resolve()
    folder = path.with_name(f".{path.name}.rewriting")
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(mode=0o700)
    try:
        fresh = folder / "new.duckdb"
        yield fresh
        _copy_access(path, fresh)
        db.execute("rewrite/checkpoint")
        if os.name == "nt":  # Windows cannot replace a file that is open
            db.connection.close()
        fresh.replace(path)
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _copy_access(store: Path, fresh: Path) -> None:
    """Give `fresh` the store's owner, group, mode and access list, whoever rewrites it."""
    old, new = store.stat(), fresh.stat()
    # A group that has no access need not be kept, and the owner may not be allowed to set it.
    group = old.st_gid if old.st_mode & stat.S_IRWXG or old.st_uid != new.st_uid else new.st_gid
    if (old.st_uid, group) != (new.st_uid, new.st_gid):
        try:
            os.chown(fresh, old.st_uid, group)
        except PermissionError:
            raise StoreError(
                f"{store} must be written anew, which would change its owner or group; run this as its owner"
            ) from None
    shutil.copystat(store, fresh)
    os.utime(fresh)


def copy_store(
    db: Database,
    fresh: Path,
    *,
    left_empty: Sequence[str] = (),
    prefix: str | None = None,
    block_bytes: int | None = None,
) -> None:
    """Write all that the store holds, a user's own tables too, to the new file `fresh`."""
    with attached(db, str(fresh), block_bytes):
        db.run_statements("rewrite/copy_schema")
        copy_rows(db, OTHER, left_out=left_empty, prefix=prefix)


def copy_rows(db: Database, target: str, *, left_out: Sequence[str] = (), prefix: str | None = None) -> None:
    """Append each table to its namesake in `target`. A temporary view `<prefix><table>` stands in for it."""
    db.run_statements("rewrite/copy_rows", target=target, left_out=list(left_out), prefix=prefix)


@contextmanager
def attached(db: Database, path: str, block_bytes: int | None = None) -> Iterator[None]:
    """Open a second database as `OTHER`. After a failure it is closed with the connection."""
    db.run_statements("rewrite/attach", path=path, block_bytes=block_bytes)
    yield
    db.execute("rewrite/detach")


def use(db: Database, name: str) -> str:
    """Make `name` the database that queries read and write. Gives the one that was."""
    ((previous, statement),) = db.rows("rewrite/use", name=name)
    db.connection.execute(statement)
    return str(previous)


class Growth:
    """Compacts the store after an import, if it has grown well past the size that it needs.

    Each import leaves a few megabytes of half-empty blocks, however little it adds. Create this object before
    the import writes anything.
    """

    def __init__(self, db: Database, path: Path) -> None:
        self._db, self._path = db, path
        self._is_first = db.rows("store/next_source") == [(1,)]
        self._size_before = path.stat().st_size
        remembered = dict(db.rows("store/meta")).get(_NEEDED) or "0"
        self._needed = (
            self._size_before if remembered == _AS_IT_IS else min(int(remembered), self._size_before)
        )

    def compact_if_grown(self, new: int, repeated: int) -> None:
        """Takes the import's counts of records. The connection cannot be used afterwards."""
        if self._is_first:
            self._remember(_AS_IT_IS)
            return
        if new >= LARGE_IMPORT:
            self._needed += max(self._size() - self._size_before, 0) * new // (new + repeated)
        self._remember(str(self._needed))
        if self._size() > MOST_GROWTH * self._needed:
            self._remember(_AS_IT_IS)  # also if it fails, so that not every import tries again
            self._rewrite()

    def _remember(self, needed: str) -> None:
        self._db.execute("store/set_meta", key=_NEEDED, value=needed)

    def _size(self) -> int:
        self._db.execute("rewrite/checkpoint")
        return self._path.stat().st_size

    def _rewrite(self) -> None:
        try:
            rewrite(self._db, self._path)
        except (duckdb.Error, OSError, StoreError) as error:
            if is_interruption(error):
                raise
            reason = str(error).splitlines()[0]
            log.warning("warning: all was loaded, but the store could not be compacted (%s)", reason)
