"""Opens a SQLite database without writing anything: in place, or in memory if it was packed or piped.

A database's newest records may be in its write-ahead log, the `-wal` file beside it. That file's layout is
described at https://www.sqlite.org/fileformat2.html#walformat.
"""

from __future__ import annotations

import os
import sqlite3
import struct
from collections.abc import Callable
from pathlib import Path, PurePath
from typing import TypeVar

MAGIC = b"SQLite format 3\0"
WAL_MAGIC = (b"\x37\x7f\x06\x82", b"\x37\x7f\x06\x83")
BUSY_WAIT_S = 5.0
LONE_WAL = "it holds a database's newest records; put it beside that database, packed in the same way"

_WAL_MODE = slice(18, 20)  # these bytes of the header are both 2 in WAL mode, and otherwise both 1
_WAL_HEADER = struct.Struct(">8xI4x8sII")  # page size, salt, checksum
_FRAME_HEADER = struct.Struct(">II8sII")  # page number, pages after a commit or else 0, salt, checksum
_COMPRESSED = (".gz", ".zst", ".xz", ".bz2")
_NO_LOCKS = "win32-none" if os.name == "nt" else "unix-none"

AnyPath = TypeVar("AnyPath", bound=PurePath)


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


def find_wal(database: AnyPath, exists: Callable[[AnyPath], bool]) -> AnyPath | None:
    """The write-ahead log of a database, in a folder or an archive. `appa.db.gz` has `appa.db-wal.gz`."""
    names = [f"{database.name}-wal"]
    if database.suffix in _COMPRESSED:
        names.append(f"{database.stem}-wal{database.suffix}")
        if not exists(database.with_name(database.stem)):
            names.append(f"{database.stem}-wal")
    return next(filter(exists, map(database.with_name, names)), None)


def has_database(wal: Path) -> bool:
    return is_companion(wal) or any(find_wal(file, Path.exists) == wal for file in wal.parent.iterdir())


def wal_state(path: Path) -> str | None:
    """A text that changes with each write that has not reached the database's own file yet."""
    try:
        wal = find_wal(path.resolve(), Path.exists)
        facts = wal.stat() if wal else None
    except OSError:  # the runtime has just closed the database
        return None
    return f"{facts.st_size} {facts.st_mtime_ns}" if facts else None


def with_wal(database: bytes, wal: bytes) -> bytes:
    """The database with the committed transactions of its write-ahead log applied, as SQLite would."""
    if len(wal) < _WAL_HEADER.size or not wal.startswith(WAL_MAGIC):
        return database
    page_size, salt, *_ = _WAL_HEADER.unpack_from(wal)
    if page_size not in (2**power for power in range(9, 17)):
        return database
    words = "<II" if wal.startswith(WAL_MAGIC[0]) else ">II"
    checksum = _checksum(wal[:24], words, (0, 0))
    merged, uncommitted = bytearray(database), {}
    frame_size = _FRAME_HEADER.size + page_size
    for start in range(_WAL_HEADER.size, len(wal) - frame_size + 1, frame_size):
        number, pages, frame_salt, *stated = _FRAME_HEADER.unpack_from(wal, start)
        page = wal[start + _FRAME_HEADER.size : start + frame_size]
        checksum = _checksum(wal[start : start + 8] + page, words, checksum)
        if frame_salt != salt or checksum != tuple(stated) or pages * page_size > len(database) + len(wal):
            break  # the rest is left over from before the last checkpoint, or was half written
        uncommitted[number] = page
        if pages:
            merged += bytes(max(pages * page_size - len(merged), 0))
            for number, page in uncommitted.items():
                merged[(number - 1) * page_size : number * page_size] = page
            uncommitted.clear()
    return bytes(merged)


def _checksum(data: bytes, words: str, start: tuple[int, int]) -> tuple[int, int]:
    first, second = start
    for one, other in struct.iter_unpack(words, data):
        first = (first + one + second) & 0xFFFFFFFF
        second = (second + other + first) & 0xFFFFFFFF
    return first, second


def connect(file: Path | bytes) -> sqlite3.Connection:
    """Open a database on disk, or one that is held in memory."""
    if isinstance(file, Path):
        return _connect_in_place(file)
    data = bytearray(file)
    data[_WAL_MODE] = b"\1\1"  # a database in memory cannot be in WAL mode
    connection = _open(":memory:")
    connection.deserialize(data)
    return connection


def _connect_in_place(path: Path) -> sqlite3.Connection:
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
