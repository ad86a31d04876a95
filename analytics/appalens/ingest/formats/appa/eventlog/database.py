"""Reads `appa.db`, from where the last load of each root ended."""

from __future__ import annotations

import sqlite3
from collections import defaultdict
from contextlib import closing
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from xxhash import xxh3_64_hexdigest, xxh3_64_intdigest, xxh32_intdigest

from appalens.ingest.files import sqlite_file
from appalens.ingest.formats.appa.eventlog.output import Cursor, Output
from appalens.ingest.formats.appa.eventlog.policies import RecordedPolicies
from appalens.ingest.formats.appa.eventlog.roots import RootReading
from appalens.ingest.formats.appa.eventlog.walking import UnreadableRow
from appalens.ingest.formats.readers import FileReader, NotTelemetry, Unread, Unrecognised

ROWS_AT_ONCE = 200


@cache
def _query(name: str) -> str:
    return files("appalens.queries").joinpath(f"eventlog/{name}.sql").read_text(encoding="utf-8")


class DatabaseCompanion(FileReader):
    """SQLite's own files hold pages with tool results, so no other reader may look into them."""

    format = "appa-event-log"

    @staticmethod
    def recognises(head: bytes, path: Path) -> bool:
        return head.startswith(sqlite_file.WAL_MAGIC) or sqlite_file.is_companion(path)

    def read(self, file: Path | bytes) -> None:
        if not sqlite_file.has_database(self.out.path):
            raise Unread(sqlite_file.LONE_WAL)
        self.out.skip("it belongs to a SQLite file, and is read with that")


class EventLogDatabase(FileReader):
    format = "appa-event-log"

    @staticmethod
    def recognises(head: bytes, path: Path) -> bool:
        return head.startswith(sqlite_file.MAGIC)

    def read(self, file: Path | bytes) -> None:
        self._output = Output(self.out)
        try:
            with closing(sqlite_file.connect(file)) as self._connection:
                self._read_roots()
        except sqlite3.Error as error:
            raise NotTelemetry(
                f"SQLite cannot read it ({error.sqlite_errorname}); if it is in use, try again"
            ) from None
        self._output.finish()

    def _rows(self, query: str, **values: Any) -> list[Any]:
        return self._connection.execute(_query(query), values).fetchall()

    def _read_roots(self) -> None:
        columns = set(self._rows("tables"))
        if not columns.issuperset(("logs", name) for name in ("root", "seq", "facts")):
            raise Unrecognised("it is a SQLite file, but has no table `logs` as the runtime's appa.db has")
        share = self.out.share
        roots = [
            (root, place, last_seq)
            for root, place, last_seq in self._rows("roots")
            if xxh3_64_intdigest(str(root).encode()) % share.parts == share.number
        ]
        # After the roots: a policy is stored before any row that names it.
        self._policies = RecordedPolicies(self._output, self.out.context.judges)
        if ("policy_files", "bytes") in columns:
            for key, data in self._rows("policy_files"):
                self._policies.add_file(key, data)
        if ("policy_revisions", "key") in columns:
            for deployment, revision, key in self._rows("policy_revisions"):
                self._policies.add_revision(deployment, revision, key)
        cursors = self._cursors([_root_key(root) for root, _, _ in roots])
        for root, place, last_seq in roots:
            self._read_root(root, place, last_seq, cursors[_root_key(root)])

    def _cursors(self, keys: list[str]) -> dict[str, list[Cursor]]:
        found: dict[str, list[Cursor]] = defaultdict(list)
        if (stored := self.out.context.log_cursors) is not None:
            for row in stored.filter(
                pc.is_in(stored["root_key"], pa.array(keys, stored["root_key"].type))
            ).to_pylist():
                found[row["root_key"]].append(Cursor(**row))
        return found

    def _row(self, root: str, seq: int) -> bytes:
        found = self._rows("rows", root=root, first=seq, last=seq, most=1)
        return (found[0][1] or b"") if found else b""

    def _read_root(self, root: str, place: int, last_seq: int, cursors: list[Cursor]) -> None:
        reading = RootReading(str(root), self._policies, self._output, place)
        for cursor in cursors:
            if xxh32_intdigest(self._row(root, cursor.next_seq - 1)) != cursor.last_row:
                continue
            if cursor.next_seq > last_seq:
                self.out.already_loaded("logs", cursor.records)
                return
            if resumed := self._resumed(root, place, cursor):
                self.out.already_loaded("logs", cursor.records)
                reading = resumed
                break
        try:
            self._add_rows(root, last_seq, reading)
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_CORRUPT:
                raise
            reading.fault = "is on a damaged page"
        reading.finish(last_seq)
        walk = reading.walk
        if walk.history and not walk.provisional:
            last_row = xxh32_intdigest(self._row(root, reading.next_seq - 1))
            reading_key = self.out.context.reading
            self._output.cursors.append(
                Cursor(
                    _root_key(root),
                    walk.history,
                    reading_key,
                    reading.next_seq,
                    last_row,
                    walk.lasting(),
                    walk.records,
                )
            )

    def _resumed(self, root: str, place: int, cursor: Cursor) -> RootReading | None:
        """A reading as it stood at the cursor, or None if the cursor is of another history."""
        reading = RootReading(str(root), self._policies, self._output, place)
        try:
            for seq in cursor.lasting:
                reading.walk.recall(seq, self._row(root, seq))
        except UnreadableRow:
            return None
        reading.next_seq, reading.walk.records = cursor.next_seq, cursor.records
        return reading if reading.walk.history == cursor.history else None

    def _add_rows(self, root: str, last_seq: int, reading: RootReading) -> None:
        while reading.next_seq <= last_seq and not reading.fault:
            rows = self._rows("rows", root=root, first=reading.next_seq, last=last_seq, most=ROWS_AT_ONCE)
            if not rows or rows[0][0] != reading.next_seq:
                return
            for seq, data in rows:
                reading.add(seq, data or b"")
            self._output.flush_if_full()


def _root_key(root: str) -> str:
    return xxh3_64_hexdigest(str(root).encode())
