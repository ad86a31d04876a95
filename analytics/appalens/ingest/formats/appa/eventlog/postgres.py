"""The event log from Archestra's PostgreSQL: the CSV that `psql` writes, and a dump of tables as JSON."""

from __future__ import annotations

import csv
import re
from collections.abc import Mapping
from datetime import UTC
from pathlib import Path
from typing import Any, TextIO

from xxhash import xxh3_64_intdigest

from appalens.ingest.files import limits
from appalens.ingest.formats.appa.eventlog.output import Output
from appalens.ingest.formats.appa.eventlog.policies import RecordedPolicies
from appalens.ingest.formats.appa.eventlog.roots import RootReading
from appalens.ingest.formats.appa.eventlog.walking import RootPlace
from appalens.ingest.formats.backends.values import iso_ns
from appalens.ingest.formats.readers import DocumentReader, TextReader
from appalens.ingest.records.rows import Rows
from appalens.ingest.records.runtime_tables import Receipt, Unenforced

# The tables in the order in which they are read, and the columns by which each is known in CSV.
TABLES = {
    "openappa_policy_files": {"hash", "bytes"},
    "openappa_policy_revisions": {"deployment", "revision", "hash"},
    "openappa_operations": {"root", "operation_id", "created_at"},
    "openappa_events": {"root", "seq", "payload"},
    "openappa_unenforced_calls": {"organization_id", "session_id", "tool_call_id", "reason", "created_at"},
    "openappa_unenforced_sessions": {"organization_id", "session_id", "created_at"},
}
_OF_OTHER_TABLES = {"caller_id", "actor", "message_id"}  # tables with these could pass for the last one
_OUTCOMES = {"allow_call": "allowed", "deny_call": "denied"}
_DECISION = re.compile(r"\b(allow_call|deny_call)\b")


class Tables:
    """Takes the rows of those tables. Policies must come before the events that name them."""

    def __init__(self, out: Rows) -> None:
        self._output = Output(out)
        self._policies = RecordedPolicies(self._output, out.context.judges)
        self._roots: dict[str, RootReading] = {}

    def add(self, table: str, row: Mapping[str, Any]) -> None:
        if table == "openappa_events":
            self._add_event(row["root"], int(row["seq"]), _bytes(row["payload"]))
        elif table == "openappa_policy_files":
            self._policies.add_file(row["hash"], _bytes(row["bytes"]))
        elif table == "openappa_policy_revisions":
            published = row.get("published_at")
            self._policies.add_revision(
                row["deployment"],
                int(row["revision"]),
                row["hash"],
                _time_ns(published) if published else None,
            )
        elif table == "openappa_operations":
            self._add_receipt(row)
        else:
            self._add_unenforced("call" if table == "openappa_unenforced_calls" else "session", row)
        self._output.flush_if_full()

    def _add_event(self, root: str, seq: int, payload: bytes) -> None:
        if root not in self._roots:
            self._roots[root] = RootReading(root, self._policies, self._output, RootPlace())
        self._roots[root].add(seq, payload)

    def _add_receipt(self, row: Mapping[str, Any]) -> None:
        decision = row.get("decision")
        while isinstance(decision, dict):
            decision = decision.get("json") or decision.get("decision")
        if found := _DECISION.search(decision or ""):
            name = self._output.name
            self._output.add(
                Receipt(
                    root=name("appa.trajectory.root", row["root"]),
                    call_id=name("appa.tool.call.id", row["operation_id"]),
                    time_ns=_time_ns(row["created_at"]),
                    outcome=_OUTCOMES[found[1]],
                )
            )

    def _add_unenforced(self, kind: str, row: Mapping[str, Any]) -> None:
        """Only their number and times are of use, as Archestra does not record which tool ran."""
        ids = repr([row["organization_id"], row["session_id"], row.get("tool_call_id")])
        self._output.add(Unenforced(kind, xxh3_64_intdigest(ids.encode()), _time_ns(row["created_at"])))

    def finish(self) -> None:
        for reading in self._roots.values():
            reading.finish()
            self._output.flush_if_full()
        self._output.finish()


class PsqlExport(TextReader):
    """Tables as CSV, one after the other, each under its header."""

    format = "appa-event-log-psql"

    @staticmethod
    def recognises(head: str, path: Path) -> bool:
        return _table_of(head.lstrip().partition("\n")[0].strip().replace('"', "").split(",")) is not None

    def read(self, text: TextIO) -> None:
        csv.field_size_limit(limits.MESSAGE_BYTES)
        tables, table, header = Tables(self.out), "", list[str]()
        records = csv.reader(text)
        try:
            for fields in records:
                self.out.line = records.line_num
                if named := _table_of(fields):
                    table, header = named, fields
                elif len(fields) == len(header):
                    with self.out.record(self.out.line):
                        tables.add(table, dict(zip(header, fields, strict=True)))
                elif fields:
                    self.out.reject("the row has other columns than its header")
        except csv.Error:
            self.out.reject("the rest of the file is not CSV")
        self.out.line = None
        tables.finish()


class TableDump(DocumentReader):
    """`{"tables": {name: [row, ...]}}`, with `{"bytea": hex}` and `{"json": value}` for such columns."""

    format = "appa-event-log-dump"

    @staticmethod
    def recognises(document: Any, path: Path) -> bool:
        match document:
            case {"tables": {"openappa_events": list()}}:
                return True
        return False

    def read(self, document: Any) -> None:
        tables = Tables(self.out)
        for table in TABLES:
            for number, row in enumerate(document["tables"].get(table, ())):
                with self.out.record((table, number)):
                    tables.add(table, row)
        tables.finish()


def _table_of(fields: list[str]) -> str | None:
    names = {field for field in fields if len(field) < 20}  # a payload is not worth hashing
    if names & _OF_OTHER_TABLES and not names >= TABLES["openappa_operations"]:
        return None
    return next((table for table, columns in TABLES.items() if columns <= names), None)


def _bytes(value: str | dict[str, str]) -> bytes:
    try:
        return bytes.fromhex(value["bytea"] if isinstance(value, dict) else value.removeprefix("\\x"))
    except ValueError:
        raise ValueError("a bytea value is cut short or not in hex; export with bytea_output = hex") from None


def _time_ns(text: str) -> int:
    """A column of the type `timestamp` has no zone, and is taken for UTC."""
    return iso_ns(text, default_zone=UTC)
