"""Opens a SQLite file that may be in use, so that nothing in its folder is written or created."""

from __future__ import annotations

import os
import sqlite3
from pathlib import Path

MAGIC = b"SQLite format 3\0"
BUSY_WAIT_S = 5.0

_WAL_MODE = slice(18, 20)  # these bytes of the header are both 2 in WAL mode
_NO_LOCKS = "win32-none" if os.name == "nt" else "unix-none"


def companion(path: Path, suffix: str) -> Path:
    """The `-wal` or `-shm` file, which lies beside the database itself and not beside a link to it."""
    path = path.resolve()
    return path.with_name(path.name + suffix)


def is_database(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(MAGIC)) == MAGIC


def is_companion(path: Path) -> bool:
    """Whether this is one of SQLite's own files, which come and go beside a database that is in use."""
    database, _, suffix = path.name.rpartition("-")
    return suffix in ("wal", "shm", "journal") and bool(database) and path.with_name(database).is_file()


def wal_state(path: Path) -> str | None:
    """Changes with each write that has not reached the database's own file yet."""
    try:
        facts = companion(path, "-wal").stat()
    except OSError:
        return None
    return f"{facts.st_size} {facts.st_mtime_ns}"


def connect(path: Path) -> sqlite3.Connection:
    """A plain read-only connection would create `-wal` and `-shm`, and would write to the latter."""
    with path.open("rb") as file:
        in_wal_mode = file.read(100)[_WAL_MODE] == b"\2\2"
    wal, shm = companion(path, "-wal"), companion(path, "-shm")
    uri = f"{path.resolve().as_uri()}?mode=ro"
    if not in_wal_mode:
        return _open(uri)
    if wal.exists() and shm.exists():  # the runtime has it open, or was killed
        return _open(f"{uri}&readonly_shm=1")
    if wal.exists() and wal.stat().st_size > 0:  # a copy; SQLite then keeps its index of the WAL in memory
        connection = _open(f"{uri}&vfs={_NO_LOCKS}")
        connection.execute("PRAGMA locking_mode = EXCLUSIVE")
        return connection
    return _open(f"{uri}&immutable=1")


def _open(uri: str) -> sqlite3.Connection:
    return sqlite3.connect(uri, uri=True, timeout=BUSY_WAIT_S, isolation_level=None)
