"""Logs downloaded from Grafana, as JSON or CSV."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

from appalens.ingest.files import json_text
from appalens.ingest.formats.backends.csv_table import CsvReader, by_spelling, header_names
from appalens.ingest.formats.backends.entries import LogEntryReader
from appalens.ingest.formats.backends.loki import LOGCLI_FLAGS
from appalens.ingest.formats.backends.names import dotted
from appalens.ingest.formats.backends.values import RowLimit, epoch_ns, first_object, iso_ns
from appalens.ingest.formats.readers import DocumentReader, NotTelemetry

_TIME_COLUMNS = ("tsns", "timestamp", "time", "date")  # the most exact first
_OWN_COLUMNS = by_spelling([*_TIME_COLUMNS, "id", "line", "body", "labels", "labeltypes"])
_FREE_TEXT = ("appa.report.message", "appa.report.chunk")
_ENTRY_ID = re.compile(r"(\d{19})_")
_EPOCH_TIME = re.compile(r"\d{13,19}")
_ZONED_TIME = re.compile(r"\d{4}-\d\d-\d\d[T ][\d:.]+(Z|[+-][\d:]+)")
_NUMBER_OR_NOTHING = re.compile(r"[-+\d.,eE ]*")


class _Download(LogEntryReader):
    all_labels = "Grafana writes only the displayed fields, so choose none before you download"
    limit = RowLimit(1000, "rows", f"raise the line limit in Grafana, or use logcli with {LOGCLI_FLAGS}")


class GrafanaLogsJson(_Download, DocumentReader):
    format = "grafana-logs-json"

    @staticmethod
    def recognises(document: Any, path: Path) -> bool:
        match first_object(document):
            case {"line": str(), "timestamp": time, **rest}:
                has_labels = isinstance(rest.get("fields", rest.get("labels")), dict)
                return has_labels or bool(rest.keys() <= {"date"} and _EPOCH_TIME.fullmatch(str(time)))
        return False

    def read(self, document: Any) -> None:
        rows = (row for row in document if isinstance(row, dict))
        if not any("fields" in row or "labels" in row for row in rows):
            raise NotTelemetry(
                "this Grafana download has no fields, which hold all the facts; download CSV instead"
            )
        for row in document:
            with self.out.record(row):
                # An array of logcli's lines differs only in calling them labels.
                self.add_loki(_time(row), row["line"], row.get("fields") or row.get("labels") or {})
        self.finish()


class GrafanaLogsCsv(_Download, CsvReader):
    format = "grafana-logs-csv"

    @staticmethod
    def columns_of(cells: list[str]) -> list[str] | None:
        columns = header_names(cells, _OWN_COLUMNS)
        names = set(columns)
        is_first_layout = "line" in names and names & {"tsns", "time", "date"}
        is_second_layout = {"body", "timestamp"} <= names and names & {"id", "labels"}
        return columns if is_first_layout or is_second_layout else None

    @staticmethod
    def confirms(first_row: dict[str, str]) -> bool:
        has_loki_labels = any(dotted(name) != name and "." in dotted(name) for name in first_row)
        return bool(
            has_loki_labels
            or first_row.keys() & {"tsns", "labels"}
            or _ENTRY_ID.match(first_row.get("id", ""))
            or ("line" in first_row and _EPOCH_TIME.fullmatch(first_row.get("time", "").strip()))
        )

    def read_row(self, row: dict[str, str]) -> None:
        if _is_totals_row(row):
            raise ValueError("the row is no log entry: it holds only numbers, as a row of totals does")
        self.add_loki(_time(row), row.get("line", row.get("body")), _labels(row))


def _is_totals_row(row: dict[str, str]) -> bool:
    """A spreadsheet's sums or means have one caption at most. An entry has its line and some label."""
    texts = [name for name, cell in row.items() if not _NUMBER_OR_NOTHING.fullmatch(cell)]
    has_label_columns = any("." in dotted(name) for name in row) or "labels" in row
    has_line = bool(row.get("line", row.get("body")))
    return len(texts) <= 1 and (has_label_columns or not has_line)


def _labels(row: dict[str, str]) -> dict[str, Any]:
    """Spaces around a value are an editor's, except in free text."""
    labels: dict[str, Any] = json_text.loads(row.get("labels") or "{}")
    for name, cell in row.items():
        if name and cell and name not in _OWN_COLUMNS:
            labels[name] = cell if dotted(name) in _FREE_TEXT else cell.strip()
    return labels


def _time(row: dict[str, Any]) -> int:
    """The most exact time in the row. A spreadsheet rounds long numbers, but leaves the id alone."""
    if exact := _ENTRY_ID.match(str(row.get("id"))):
        return int(exact[1])
    cells = [str(row[name]).strip() for name in _TIME_COLUMNS if row.get(name)]
    for cell in cells:
        if _EPOCH_TIME.fullmatch(cell):
            return epoch_ns(cell)
    for cell in cells:
        if _ZONED_TIME.fullmatch(cell):
            return iso_ns(cell)
    raise ValueError("the time is local or rounded; download again with the tsNs or Date column, unformatted")
