"""Turns the exporter's rows back into spans and logs, and reads them from JSON, CSV and TabSeparated."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

from appalens.ingest.formats.backends.clickhouse import columns
from appalens.ingest.formats.backends.clickhouse.columns import array_in, attributes_in, time_in
from appalens.ingest.formats.backends.csv_table import CsvReader, header_names
from appalens.ingest.formats.backends.names import typed
from appalens.ingest.formats.backends.tags import SPAN_KINDS, STATUS_CODES
from appalens.ingest.formats.backends.values import first_object, rows_in
from appalens.ingest.formats.readers import DocumentReader, Reader
from appalens.ingest.records.identity import CHUNK_INDEX
from appalens.ingest.records.model import Fidelity, Log, Origin, Span, SpanEvent, id_of
from appalens.ingest.records.rows import Rows

Row = dict[str, Any]

_SPAN_NEEDS = ("TraceId", "SpanId", "ParentSpanId", "ResourceAttributes", "Duration", "Events.Attributes")
_LOG_NEEDS = ("TraceId", "SpanId", "ResourceAttributes")
_ORIGIN_COLUMNS = ("ResourceAttributes", "ServiceName", "ScopeName", "ScopeVersion", "ScopeAttributes")
_READ_AS_UTC = "its times name no zone and were read as UTC; SETTINGS date_time_output_format='iso' names it"


class ExporterTable(Reader):
    def __init__(self, out: Rows) -> None:
        super().__init__(out)
        self._previous_time = 0
        self._origin_cells: list[Any] | None = None
        self._origin = Origin()

    def add(self, row: Row) -> None:
        time = time_in(row["Timestamp"])
        if time != self._previous_time:  # a row that comes again after another time is a second copy
            self.out.new_request()
        self._previous_time = time
        if columns.are_of_traces(row):
            row = _with_nested_apart(row)
            self._rank(row, _SPAN_NEEDS)
            self.out.span(_span(row, time, self._origin_of(row)))
            return
        self._rank(row, _LOG_NEEDS)
        log = _log(row, time, self._origin_of(row))
        if CHUNK_INDEX in log.attributes and "appa.report.chunk" not in log.attributes:
            self.out.fidelity = Fidelity.PARTIAL
            self.out.warn("JSON output of JSON columns loses the text of snapshots; export CSV or Parquet")
        self.out.log(log)

    def _rank(self, row: Row, needed: tuple[str, ...]) -> None:
        """Set the row's fidelity, and say what it lacks."""
        self.out.fidelity = Fidelity.RELAYED
        if columns.lacks_zone(row["Timestamp"]):
            self.out.fidelity = Fidelity.TEXT
            if _READ_AS_UTC not in self.out.tally.remarks:
                self.out.tally.remarks.append(_READ_AS_UTC)
        if missing := [name for name in needed if name not in row]:
            self.out.fidelity = Fidelity.PARTIAL
            self.out.warn(f"it lacks {', '.join(missing)}, so what depends on that is unknown; SELECT *")

    def _origin_of(self, row: Row) -> Origin:
        """Neighbouring rows mostly share their origin, which is then parsed and hashed once."""
        cells = [row.get(name) for name in _ORIGIN_COLUMNS]
        if cells != self._origin_cells:
            resource = attributes_in(row.get("ResourceAttributes"))
            if service := _text(row, "ServiceName"):
                resource.setdefault("service.name", service)
            self._origin = Origin(
                resource=resource,
                scope_name=_text(row, "ScopeName"),
                scope_version=_text(row, "ScopeVersion"),
                scope_attributes=attributes_in(row.get("ScopeAttributes")),
            )
            self._origin_cells = cells
        return self._origin


def _with_nested_apart(row: Row) -> Row:
    """A table made with flatten_nested = 0 has one column `Events` where others have one for each field."""
    fields = {"Events": ("Timestamp", "Name", "Attributes"), "Links": ("TraceId", "SpanId", "Attributes")}
    for nested in fields.keys() & row.keys():
        items = array_in(row[nested])
        row = row | {f"{nested}.{name}": [item[name] for item in items] for name in fields[nested]}
    return row


def _span(row: Row, start: int, origin: Origin) -> Span:
    duration = _whole_number(row, "Duration")
    # Early versions write SPAN_KIND_INTERNAL and STATUS_CODE_ERROR, later ones Internal and Error.
    kind = _text(row, "SpanKind").lower().removeprefix("span_kind_")
    status = _text(row, "StatusCode").lower().removeprefix("status_code_")
    return Span(
        trace_id=_own_id(row, "TraceId", 32),
        span_id=_own_id(row, "SpanId", 16),
        parent_span_id=_text(row, "ParentSpanId"),
        name=_text(row, "SpanName"),
        kind=SPAN_KINDS.get(kind, 0),
        start_ns=start,
        end_ns=None if duration is None else start + duration,
        status_code=STATUS_CODES.get(status, 0),
        status_message=_text(row, "StatusMessage"),
        attributes=typed(attributes_in(row["SpanAttributes"])),
        events=[
            SpanEvent(time_ns=time_in(time), name=name, attributes=typed(attributes_in(attributes)))
            for time, name, attributes in _nested(row, "Events.Timestamp", "Events.Name", "Events.Attributes")
        ],
        links=[
            {"trace_id": id_of(trace, 16), "span_id": id_of(span, 8), "attributes": attributes_in(attributes)}
            for trace, span, attributes in _nested(row, "Links.TraceId", "Links.SpanId", "Links.Attributes")
        ],
        origin=origin,
    )


def _log(row: Row, time: int, origin: Origin) -> Log:
    return Log(
        trace_id=_own_id(row, "TraceId", 32),
        span_id=_own_id(row, "SpanId", 16),
        time_ns=time,
        event_name=_text(row, "EventName"),
        severity_number=_whole_number(row, "SeverityNumber") or 0,
        severity_text=_text(row, "SeverityText"),
        body=row.get("Body"),
        attributes=typed(attributes_in(row["LogAttributes"])),
        origin=origin,
    )


def _nested(row: Row, *names: str) -> list[tuple[Any, ...]]:
    if any(name not in row for name in names):
        return []
    arrays = [array_in(row[name]) for name in names]
    if len({len(array) for array in arrays}) > 1:
        raise ValueError(f"the arrays {', '.join(names)} differ in length")
    return list(zip(*arrays, strict=True))


def _text(row: Row, name: str) -> str:
    value: str = row.get(name) or ""
    return value.strip()


def _own_id(row: Row, name: str, digits: int) -> str:
    """The exporter writes all digits. With fewer, the row would not match other copies of its record."""
    text = _text(row, name)
    if text and len(text) != digits:
        raise ValueError(f"{name} does not have {digits} hex digits; a spreadsheet may have changed it")
    return text


def _whole_number(row: Row, name: str) -> int | None:
    if row.get(name) in (None, ""):
        return None
    if not (digits := re.fullmatch(r"(\d+)(\.0)?", str(row[name]).strip())):
        raise ValueError(f"{name} is not a plain whole number")
    return int(digits[1])


class ClickHouseJson(ExporterTable, DocumentReader):
    format = "clickhouse-json"

    @staticmethod
    def recognises(document: Any, path: Path) -> bool:
        return columns.are_of_a_table(first_object(rows_in(document)))

    def read(self, document: Any) -> None:
        for row in rows_in(document):
            with self.out.record(row):
                self.add(row)


class ClickHouseCsv(ExporterTable, CsvReader):
    format = "clickhouse-csv"

    @staticmethod
    def columns_of(cells: list[str]) -> list[str] | None:
        names = header_names(cells, columns.KNOWN_COLUMNS)
        return names if columns.are_of_a_table(names) else None

    @staticmethod
    def implied_columns(cells: list[str]) -> list[str] | None:
        return columns.of_a_whole_row(cells)

    def read_row(self, row: dict[str, str]) -> None:
        if row["Timestamp"].startswith("DateTime"):  # the second line of CSVWithNamesAndTypes
            return
        if self.layout.separator == "\t":
            row = {name: _from_tab_separated(name, cell) for name, cell in row.items()}
        self.add(row)


def _from_tab_separated(column: str, cell: str) -> str:
    """Strings and JSON are escaped there. Maps and arrays are the same literals as in CSV."""
    is_literal = column.startswith(("Events", "Links")) or (column != "Body" and cell.startswith("{'"))
    return cell if is_literal else columns.unescaped(cell)
