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
from xxhash import xxh3_64, xxh3_64_hexdigest, xxh3_64_intdigest

from appalens.ingest import local
from appalens.ingest.files import sqlite_file
from appalens.ingest.formats.appa.eventlog.output import Output
from appalens.ingest.formats.appa.eventlog.policies import RecordedPolicies
from appalens.ingest.formats.appa.eventlog.roots import RootReading
from appalens.ingest.formats.appa.eventlog.walking import RootPlace
from appalens.ingest.formats.readers import FileReader, NotTelemetry, Unread, Unrecognised
from appalens.ingest.records import identity, keyed
from appalens.ingest.records.runtime_tables import Cursor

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
        self._output, context = Output(self.out), self.out.context
        self._archived_ms = local.archived_ms(self.out.path)
        self._reading = identity.digest(context.reading, context.machine, self._archived_ms)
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
        self._check_layout(columns)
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
        installation = local.installation_of(self.out.path)
        for root, place, last_seq in roots:
            self._read_root(
                root, RootPlace(place, self._archived_ms, installation), last_seq, cursors[_root_key(root)]
            )

    def _check_layout(self, columns: set[tuple[str, str]]) -> None:
        ((schema, tables),) = self._rows("layout")
        if not tables and local.machine_of(self.out.path):
            raise Unread(
                f"it has no tables, so its records are all still in {self.out.path.name}-wal; "
                "copy that file beside it"
            )
        if not columns.issuperset(("logs", name) for name in ("root", "seq", "facts")):
            raise Unrecognised("it is a SQLite file, but has no table `logs` as the runtime's appa.db has")
        if schema == 1:
            raise Unread(
                "it is from OpenAPPA 0.2.0 or a release of that time (schema 1), whose event log appalens "
                "does not read. The file is not damaged"
            )

    def _cursors(self, keys: list[str]) -> dict[str, list[Cursor]]:
        found: dict[str, list[Cursor]] = defaultdict(list)
        if (stored := self.out.context.log_cursors) is not None:
            own = stored.filter(pc.field("reading") == self._reading)
            for row in own.filter(
                pc.is_in(own["root_key"], pa.array(keys, own["root_key"].type))
            ).to_pylist():
                found[row["root_key"]].append(Cursor(**row))
        return found

    def _row(self, root: str, seq: int) -> bytes:
        found = self._rows("rows", root=root, first=seq, last=seq, most=1)
        return (found[0][1] or b"") if found else b""

    def _tail(self, root: str, tail_seq: int, next_seq: int) -> int:
        """A hash of the rows from the last batch on. Batch ids are random, so no other history has it."""
        hashed = xxh3_64()
        for _, data in self._rows("rows", root=root, first=tail_seq, last=next_seq - 1, most=-1):
            hashed.update(data or b"")
        return keyed.number(hashed.hexdigest())

    def _read_root(self, root: str, place: RootPlace, last_seq: int, cursors: list[Cursor]) -> None:
        reading = RootReading(str(root), self._policies, self._output, place)
        for cursor in cursors:
            if self._tail(root, cursor.tail_seq, cursor.next_seq) != cursor.tail:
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
        trail, walk = reading.trail, reading.walk
        if trail.history and not walk.provisional and walk.batch_seq < reading.next_seq:
            cursor = Cursor(
                root_key=_root_key(root),
                history=trail.history,
                reading=self._reading,
                next_seq=reading.next_seq,
                tail_seq=walk.batch_seq,
                tail=self._tail(root, walk.batch_seq, reading.next_seq),
                follows=trail.follows,
                lasting=reading.lasting(),
                records=trail.records,
            )
            self._output.add(cursor)

    def _resumed(self, root: str, place: RootPlace, cursor: Cursor) -> RootReading | None:
        """A reading as it stood at the cursor, or None if the cursor is of another history."""
        reading = RootReading(str(root), self._policies, self._output, place)
        if not all(reading.recall(seq, self._row(root, seq)) for seq in cursor.lasting):
            return None
        reading.next_seq, reading.walk.batch_seq = cursor.next_seq, cursor.tail_seq
        reading.trail.records, reading.trail.follows = cursor.records, cursor.follows
        return reading if reading.trail.history == cursor.history else None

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
