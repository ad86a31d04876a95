"""Logs downloaded from SigNoz's explorer, as CSV or JSON Lines."""

from __future__ import annotations

import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

from appalens.ingest.files import json_text
from appalens.ingest.formats.backends.csv_table import CsvReader, by_spelling, header_names
from appalens.ingest.formats.backends.entries import LogEntry, LogEntryReader
from appalens.ingest.formats.backends.values import RowLimit, first_object, rows_in, time_ns
from appalens.ingest.formats.readers import DocumentReader
from appalens.ingest.records.identity import EVENT_NAME
from appalens.ingest.records.model import Attributes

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


class _Download(LogEntryReader):
    all_labels = "download from SigNoz with all columns"
    limit = RowLimit(10_000, "rows", "download shorter periods from SigNoz")

    def add_row(self, row: dict[str, Any]) -> None:
        time = time_ns(row["timestamp"])
        labels = {name: value for name, value in row.items() if name not in _NO_ATTRIBUTES}
        for column in _ATTRIBUTE_MAPS:
            labels |= _map(row, column)
        self.add(time, LogEntry(row.get("body"), labels, _map(row, _RESOURCE_MAP)))


class SigNozLogsJson(_Download, DocumentReader):
    format = "signoz-logs-jsonl"

    @staticmethod
    def recognises(document: Any, path: Path) -> bool:
        return _is_signoz_row(first_object(rows_in(document)))

    def read(self, document: Any) -> None:
        for row in rows_in(document):
            with self.out.record(row):
                self.add_row(row)


class SigNozLogsCsv(_Download, CsvReader):
    format = "signoz-logs-csv"

    @staticmethod
    def columns_of(cells: list[str]) -> list[str] | None:
        columns = header_names(cells, _KNOWN_COLUMNS)
        return columns if _has_signoz_columns(columns) else None

    @staticmethod
    def confirms(first_row: dict[str, str]) -> bool:
        return _is_signoz_row(first_row)

    def read_row(self, row: dict[str, str]) -> None:
        self.add_row({name: _FORMULA_GUARD.sub("", cell.strip()) for name, cell in row.items() if name})


def _map(row: dict[str, Any], column: str) -> Attributes:
    value = row.get(column) or {}
    try:
        return dict(json_text.loads(value) or {}) if isinstance(value, str) else dict(value)
    except ValueError:
        raise ValueError(f"{column} is not a JSON object") from None
