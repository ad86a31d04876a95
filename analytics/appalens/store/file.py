"""Opens, creates and upgrades the store. DuckDB locks the file even for a reader, so nothing stays open."""

from __future__ import annotations

import hashlib
import logging
import math
import os
import re
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb

from appalens import __version__, user_cache
from appalens.errors import StoreError
from appalens.ingest import local
from appalens.store import formats, model, rewriting, settling
from appalens.store.database import Database, is_interruption, sql_names, sql_text
from appalens.store.formats import FORMAT_VERSION

LOCK_WAIT_S = 5.0

_UMASK_LOCK = threading.Lock()
_umasks: list[int] = []  # as they were before each write that is under way

# DuckDB opens a file with such a name as a table in memory, where an import would be lost.
_DATA_FILE = re.compile(r"\.(csv|tsv|json|jsonl|ndjson|parquet|xlsx)(\.gz|\.zst)?$", re.IGNORECASE)
# A commit that finds the disk full fails as a transaction.
_OUT_OF_RESOURCES = (
    duckdb.IOException,
    duckdb.OutOfMemoryException,
    duckdb.FatalException,
    duckdb.TransactionException,
)
_SEALED: dict[str, Any] = {"enable_external_access": False, "lock_configuration": True}
_OFFLINE: dict[str, Any] = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}


def _write_settings() -> dict[str, Any]:
    """DuckDB would take 80% of the memory if let. Past this limit it spills to a folder beside the store."""
    threads = min(os.cpu_count() or 1, 8)
    return {
        "threads": threads,
        "memory_limit": f"{250 * max(threads, 2)}MB",
        "preserve_insertion_order": False,
        "write_buffer_row_group_count": 1,
        "max_vacuum_tasks": 0,  # rewriting row groups leaves holes in the file; see loading.py
        "zstd_min_string_length": 32,  # else snapshot chunks keep their whole column uncompressed
    }


@contextmanager
def _private_files(store: Path) -> Iterator[None]:
    """DuckDB's `.wal` file and spill folder hold the store's data, so they get no wider access than it has.

    DuckDB has no setting for that, and takes their mode from the umask, which all threads share.
    """
    forbidden = 0o077 & ~store.stat().st_mode
    with _UMASK_LOCK:
        _umasks.append(os.umask(0o077))
        os.umask(_umasks[-1] | forbidden)
    try:
        yield
    finally:
        with _UMASK_LOCK:
            os.umask(_umasks.pop())


class Store:
    def __init__(self, path: Path, *, waits_out_locks: bool = False) -> None:
        if _DATA_FILE.search(path.name):
            raise StoreError(f"{path} is named like a data file, not a store; end --db in .duckdb")
        self.path, self._waits_out_locks = path, waits_out_locks

    @contextmanager
    def read(self, *, sealed: bool = True) -> Iterator[Database]:
        """The store, unable to change and, if `sealed`, to reach any other file."""
        if not self.path.exists():
            advice = "run `appalens ingest PATH` first, or give --db FILE"
            if hint := local.hint():
                advice = f"{hint}, or give --db FILE"
            raise StoreError(f"no store at {self.path}; {advice}")
        settings = _SEALED if sealed else _write_settings()
        with self._connect(read_only=True, **settings) as db:
            meta = self._meta(db)
            current = int(meta["format_version"]) == FORMAT_VERSION and meta.get("model") == model.version()
            if current and not meta.get(settling.UNSETTLED) and not meta.get(settling.HAS_OLD_TEXT):
                yield db
                return
        with self.write():
            pass
        with self.read(sealed=sealed) as db:
            yield db

    @contextmanager
    def write(self) -> Iterator[Database]:
        """The store, created or brought up to date first."""
        if not self.path.exists():
            self._create()
        with _private_files(self.path), self._connect(read_only=False, **_write_settings()) as db:
            meta = self._meta(db)
            if int(meta["format_version"]) == FORMAT_VERSION and not meta.get(settling.HAS_OLD_TEXT):
                settling.bring_up_to_date(db)
                yield db
                return
            self._upgrade(db, int(meta["format_version"]))
        with self.write() as db:
            yield db

    def _upgrade(self, db: Database, version: int) -> None:
        """Rebuild the model, and copy the store to a fresh file: replaced values would stay in free pages."""
        with db.transaction():
            formats.upgrade(db, version)
            db.execute("store/set_meta", key=settling.HAS_OLD_TEXT, value="yes")
        settling.bring_up_to_date(db)
        with rewriting.replacement(db, self.path) as fresh:
            rewriting.copy_store(db, fresh)
            with Store(fresh)._connect(read_only=False) as copy:
                copy.execute("store/set_meta", key=settling.HAS_OLD_TEXT, value=None)

    def _create(self) -> None:
        """Write the store beside its place and link it in, so that a kill never leaves half of one."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        wal = self.path.with_name(f"{self.path.name}.wal")
        with tempfile.TemporaryDirectory(dir=self.path.parent, prefix=".appalens-") as folder:
            fresh = Path(folder, "new.duckdb")
            fresh.write_bytes(user_cache.kept(_empty_store_name(), lambda: _make_empty_store(fresh)))
            fresh.chmod(0o600)
            if (
                wal.exists() and not self.path.exists()
            ):  # of a deleted store, whose records it would bring back
                wal.unlink(missing_ok=True)
            try:
                os.link(fresh, self.path)  # unlike a rename, it cannot replace another process's store
            except OSError:
                if not self.path.exists():  # a file system without links
                    fresh.rename(self.path)

    def _meta(self, db: Database) -> dict[str, str]:
        try:
            meta = dict(db.rows("store/meta"))
            version = int(meta["format_version"])
        except (duckdb.CatalogException, duckdb.BinderException, KeyError, ValueError):
            raise StoreError(f"{self.path} is not an appalens store; give another --db FILE") from None
        if version > FORMAT_VERSION:
            raise StoreError(
                f"{self.path} has store format {version}, and this version reads up to {FORMAT_VERSION}; "
                "upgrade appalens"
            )
        return meta

    @contextmanager
    def _connect(self, *, read_only: bool, **settings: Any) -> Iterator[Database]:
        deadline = time.monotonic() + LOCK_WAIT_S
        while True:
            try:
                connection = duckdb.connect(self.path.absolute(), read_only, _OFFLINE | settings)
                break
            except duckdb.Error as error:
                reason = str(error).splitlines()[0]
                if not (isinstance(error, duckdb.ConnectionException) or "set lock" in reason):
                    raise StoreError(f"cannot open {self.path} as a store ({reason}); check --db") from error
                if time.monotonic() > deadline:
                    locked = f"{self.path} is locked by another process"
                    if not (self._waits_out_locks and "set lock" in reason):
                        raise StoreError(f"{locked}; try again when that has finished") from error
                    logging.getLogger("appalens").warning("%s. Waiting for it; interrupt to stop.", locked)
                    deadline = math.inf
                time.sleep(0.1)
        with connection:
            try:
                yield Database(connection)
            except (duckdb.Error, RuntimeError) as error:
                if is_interruption(error):
                    raise KeyboardInterrupt from None
                if not isinstance(error, duckdb.Error):
                    raise
                reason = str(error).splitlines()[0]
                if isinstance(error, _OUT_OF_RESOURCES):
                    advice = "check the disk and the memory"
                else:
                    advice = "this is a fault in appalens, " + " ".join(
                        getattr(error, "__notes__", ["in SQL"])
                    )
                raise StoreError(f"cannot use {self.path} ({reason}); {advice}") from error


def _empty_store_name() -> str:
    """Defining all the views takes longer than a small load, so a new store is a copy of an empty one."""
    made_from = [__version__, duckdb.__version__, model.version(), *map(sql_text, sql_names("schema"))]
    return f"empty-store-{hashlib.sha256(repr(made_from).encode()).hexdigest()[:16]}"


def _make_empty_store(path: Path) -> bytes:
    with Store(path)._connect(read_only=False) as db, db.transaction():
        formats.upgrade(db, 0)
        model.build(db)
    return path.read_bytes()
