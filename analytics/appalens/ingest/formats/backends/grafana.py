"""Logs downloaded from Grafana, as JSON or CSV."""

from __future__ import annotations

import csv
import io
import json
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, TextIO

from appalens.ingest.formats.backends.entries import Entries
from appalens.ingest.formats.backends.loki import LOGCLI_FLAGS
from appalens.ingest.formats.backends.names import dotted
from appalens.ingest.formats.backends.values import epoch_ns, first_object, iso_ns, warn_if_cut
from appalens.ingest.formats.readers import DocumentReader, NotTelemetry, TextReader
from appalens.ingest.records.model import Fidelity
from appalens.ingest.records.rows import Rows

_ALL_FIELDS = "Grafana writes only the displayed fields, so choose none before you download"
_OWN_COLUMNS = {"date", "time", "timestamp", "tsns", "id", "line", "body", "labels", "labeltypes"}
_FREE_TEXT = ("appa.report.message", "appa.report.chunk")
_LINES_BEFORE_HEADER = 10
_MAX_CELL = 2**27


class _Header(NamedTuple):
    line: int
    separator: str
    spaced: bool  # a space follows each separator
    columns: list[str]


def _finish(out: Rows, entries: Entries) -> None:
    entries.finish()
    fix = f"raise the line limit in Grafana, or use logcli with {LOGCLI_FLAGS}"
    warn_if_cut(out, entries.count, "rows", fix, default=1000)


class LogsJson(DocumentReader):
    format = "grafana-logs-json"
    fidelity = Fidelity.TEXT

    @staticmethod
    def recognises(document: Any, path: Path) -> bool:
        return {"line", "timestamp"} <= first_object(document).keys()

    def read(self, document: Any) -> None:
        rows = (row for row in document if isinstance(row, dict))
        if not any("fields" in row or "labels" in row for row in rows):
            raise NotTelemetry(
                "this Grafana download has no fields, which hold all the facts; download CSV instead"
            )
        entries = Entries(self.out, _ALL_FIELDS)
        for row in document:
            with self.out.record(row):
                # An array of logcli's lines differs only in calling them labels.
                entries.add(_time(row), row["line"], row.get("fields") or row.get("labels") or {})
        _finish(self.out, entries)


class LogsCsv(TextReader):
    format = "grafana-logs-csv"
    fidelity = Fidelity.TEXT

    @staticmethod
    def recognises(head: str, path: Path) -> bool:
        return _find_header(io.StringIO(head, newline="")) is not None

    def read(self, text: TextIO) -> None:
        if (found := _find_header(text)) is None:
            raise NotTelemetry("the header of this CSV file cannot be read")
        header = found.columns
        entries = Entries(self.out, _ALL_FIELDS)
        for cells in self._rows(text, found):
            # Downloads joined into one file each have the columns of their own labels. A row has a time.
            if not any(cell[:1].isdigit() for cell in cells) and _is_header(columns := _columns(cells)):
                _finish(self.out, entries)
                header, entries = columns, Entries(self.out, _ALL_FIELDS)
                continue
            with self.out.record(cells):
                if len(cells) < len(header) or any(cells[len(header) :]):
                    raise ValueError(f"the row has {len(cells)} cells where the header has {len(header)}")
                row = dict(zip(header, cells, strict=False))
                entries.add(_time(row), row.get("line", row.get("body")), _labels(row))
        _finish(self.out, entries)

    def _rows(self, text: TextIO, header: _Header) -> Iterator[list[str]]:
        csv.field_size_limit(max(csv.field_size_limit(), _MAX_CELL))
        following = header.line + 1

        def lines() -> Iterator[str]:
            """A download has no final newline, so the next one's header can begin on its last line."""
            nonlocal following
            for line in text:
                glued = line.rfind("\ufeff")
                if glued > 0 and _find_header(io.StringIO(line[glued + 1 :], newline="")):
                    yield line[:glued]
                    line = line[glued:]
                following += 1
                yield line

        reader = csv.reader(lines(), delimiter=header.separator, skipinitialspace=header.spaced, strict=True)
        while True:
            self.out.line = following
            try:
                cells = next(reader, None)
            except csv.Error:
                self.out.reject("a quoted cell is not closed properly")
                continue
            if cells is None:
                return
            if any(cell.strip() for cell in cells):
                yield cells


def _find_header(text: TextIO) -> _Header | None:
    """Reads up to the header, past `sep=` or a title."""
    separators = ",;\t|"
    for number, line in enumerate(islice(text, _LINES_BEFORE_HEADER), 1):
        if declared := re.match(r'"?sep=([^"\r\n])', line):
            separators = declared[1]
        elif len(line) < 100_000 and not line.lstrip().startswith(("{", "[")):
            for separator in separators:
                header = _columns(next(csv.reader([line], delimiter=separator, skipinitialspace=True), []))
                if _is_header(header):
                    return _Header(number, separator, f"{separator} " in line, header)
    return None


def _is_header(columns: list[str]) -> bool:
    names = set(columns)
    return bool(
        ("line" in names and names & {"tsns", "time", "date"})
        or ({"body", "timestamp"} <= names and names & {"id", "labels"})
    )


def _columns(cells: list[str]) -> list[str]:
    names = [cell.strip('\ufeff" \t') for cell in cells]
    while names and not names[-1]:
        names.pop()
    return [own if (own := name.lower().replace(" ", "")) in _OWN_COLUMNS else name for name in names]


def _labels(row: dict[str, str]) -> dict[str, Any]:
    """Spaces around a value are an editor's, except in free text."""
    labels: dict[str, Any] = json.loads(row.get("labels") or "{}")
    for name, cell in row.items():
        if name and cell and name not in _OWN_COLUMNS:
            labels[name] = cell if dotted(name) in _FREE_TEXT else cell.strip()
    return labels


def _time(row: dict[str, Any]) -> int:
    """The most exact time in the row. A spreadsheet rounds long numbers, but leaves the id alone."""
    if exact := re.match(r"(\d{19})_", str(row.get("id"))):
        return int(exact[1])
    cells = [str(row[name]).strip() for name in ("tsns", "timestamp", "time", "date") if row.get(name)]
    for cell in cells:
        if re.fullmatch(r"\d{13,19}", cell):
            return epoch_ns(cell)
    for cell in cells:
        if re.fullmatch(r"\d{4}-\d\d-\d\d[T ][\d:.]+(Z|[+-][\d:]+)", cell):
            return iso_ns(cell)
    raise ValueError("the time is local or rounded; download again with the tsNs or Date column, unformatted")
