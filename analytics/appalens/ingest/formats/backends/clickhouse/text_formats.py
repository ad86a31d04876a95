"""The exporter's tables as JSONEachRow, JSON, CSV and TabSeparated."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from appalens.ingest.formats.backends.clickhouse import columns
from appalens.ingest.formats.backends.clickhouse.cells import unescaped
from appalens.ingest.formats.backends.clickhouse.table_rows import ExporterRows
from appalens.ingest.formats.backends.csv_table import CsvReader, header_names
from appalens.ingest.formats.backends.values import first_object
from appalens.ingest.formats.readers import DocumentReader
from appalens.ingest.records.rows import Rows


class ClickHouseJson(DocumentReader):
    format = "clickhouse-json"

    def __init__(self, out: Rows) -> None:
        super().__init__(out)
        self._rows = ExporterRows(out)

    @staticmethod
    def recognises(document: Any, path: Path) -> bool:
        return columns.are_of_a_table(first_object(_rows_in(document)))

    def read(self, document: Any) -> None:
        for row in _rows_in(document):
            with self.out.record(row):
                self._rows.add(row)


def _rows_in(document: Any) -> list[Any]:
    match document:
        case {"meta": list(), "data": list(rows)} | list(rows):
            return rows
    return [document]


class ClickHouseCsv(CsvReader):
    format = "clickhouse-csv"

    def __init__(self, out: Rows) -> None:
        super().__init__(out)
        self._rows = ExporterRows(out)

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
        self._rows.add(row)


def _from_tab_separated(column: str, cell: str) -> str:
    """Strings and JSON are escaped there. Maps and arrays are the same literals as in CSV."""
    is_literal = column.startswith(("Events", "Links")) or (column != "Body" and cell.startswith("{'"))
    return cell if is_literal else unescaped(cell)
