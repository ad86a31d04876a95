"""Logs downloaded from SigNoz's explorer, as CSV or JSON Lines."""

from __future__ import annotations

import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

from appalens.ingest.files import json_text
from appalens.ingest.formats.backends.csv_table import CsvReader, by_spelling, header_names
from appalens.ingest.formats.backends.entries import LogEntries
from appalens.ingest.formats.backends.json_lines import LogEntry
from appalens.ingest.formats.backends.values import first_object, time_ns, warn_if_cut
from appalens.ingest.formats.readers import DocumentReader
from appalens.ingest.records.identity import EVENT_NAME
from appalens.ingest.records.model import Attributes, Fidelity
from appalens.ingest.records.rows import Rows

_ALL_COLUMNS = "download from SigNoz with all columns"
_ATTRIBUTE_MAPS = ("attributes_string", "attributes_number", "attributes_bool")
_RESOURCE_MAP = "resources_string"
_NO_ATTRIBUTES = ("timestamp", "id", "body", "trace_flags", "scope_string", _RESOURCE_MAP, *_ATTRIBUTE_MAPS)
_KNOWN_COLUMNS = by_spelling(_NO_ATTRIBUTES)
_ROW_ID = re.compile(r"[0-9A-Za-z]{27}")
# The quote that the download puts before a cell which a spreadsheet would take for a formula.
_FORMULA_GUARD = re.compile(r"\A'(?=\s*[-=+@])")


def _has_signoz_columns(names: Collection[str]) -> bool:
    """All columns, or chosen ones, among which each attribute has its own."""
    return "timestamp" in names and ("attributes_string" in names or ("id" in names and EVENT_NAME in names))


def _is_signoz_row(row: dict[str, Any]) -> bool:
    if not _has_signoz_columns(row):
        return False
    return "attributes_string" in row or bool(_ROW_ID.fullmatch(str(row["id"])))


def _rows_in(document: Any) -> list[Any]:
    """One line, or all of them as `jq --slurp` leaves them."""
    return document if isinstance(document, list) else [document]


class SigNozLogsJson(DocumentReader):
    format = "signoz-logs-jsonl"
    fidelity = Fidelity.TEXT

    def __init__(self, out: Rows) -> None:
        super().__init__(out)
        self._entries = LogEntries(out, _ALL_COLUMNS)

    @staticmethod
    def recognises(document: Any, path: Path) -> bool:
        return _is_signoz_row(first_object(_rows_in(document)))

    def read(self, document: Any) -> None:
        for row in _rows_in(document):
            with self.out.record(row):
                _add(self._entries, row)

    def finish(self) -> None:
        _finish(self.out, self._entries)


class SigNozLogsCsv(CsvReader):
    format = "signoz-logs-csv"
    fidelity = Fidelity.TEXT

    def __init__(self, out: Rows) -> None:
        super().__init__(out)
        self._entries = LogEntries(out, _ALL_COLUMNS)

    @staticmethod
    def columns_of(cells: list[str]) -> list[str] | None:
        columns = header_names(cells, _KNOWN_COLUMNS)
        return columns if _has_signoz_columns(columns) else None

    @staticmethod
    def confirms(first_row: dict[str, str]) -> bool:
        return _is_signoz_row(first_row)

    def read_row(self, row: dict[str, str]) -> None:
        cells = {name: _FORMULA_GUARD.sub("", cell.strip()) for name, cell in row.items() if name}
        _add(self._entries, cells)

    def finish_table(self) -> None:
        _finish(self.out, self._entries)
        self._entries = LogEntries(self.out, _ALL_COLUMNS)


def _add(entries: LogEntries, row: dict[str, Any]) -> None:
    time = time_ns(row["timestamp"])
    labels = {name: value for name, value in row.items() if name not in _NO_ATTRIBUTES}
    for column in _ATTRIBUTE_MAPS:
        labels |= _map(row, column)
    entries.add(time, LogEntry(row.get("body"), labels, _map(row, _RESOURCE_MAP)))


def _map(row: dict[str, Any], column: str) -> Attributes:
    value = row.get(column) or {}
    try:
        return dict(json_text.loads(value) or {}) if isinstance(value, str) else dict(value)
    except ValueError:
        raise ValueError(f"{column} is not a JSON object") from None


def _finish(out: Rows, entries: LogEntries) -> None:
    entries.finish()
    warn_if_cut(out, entries.count, "rows", "download shorter periods from SigNoz", default=10_000)
