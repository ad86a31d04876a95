"""CSV as back ends write it, and as people save it again: the part that does not depend on the columns."""

from __future__ import annotations

import csv
import io
import re
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import TextIO

from appalens.ingest.formats.readers import NotTelemetry, TextReader, Unread

_LINES_BEFORE_HEADER = 10
_LONGEST_FIRST_LINE = 100_000
_LONGEST_CELL = 2**27


@dataclass(frozen=True)
class CsvLayout:
    columns: list[str]
    separator: str
    spaced: bool  # a space follows each separator
    lines_before_rows: int


class CsvReader(TextReader):
    """Finds the header past `sep=` or a title, and hands each row to `read_row`."""

    layout: CsvLayout

    @staticmethod
    @abstractmethod
    def columns_of(cells: list[str]) -> list[str] | None:
        """The columns' names, if `cells` are a header of this format."""

    @staticmethod
    def implied_columns(cells: list[str]) -> list[str] | None:
        """The columns' names, if the format may go without a header and `cells` are a row of it."""
        return None

    @staticmethod
    def confirms(first_row: dict[str, str]) -> bool:
        """Whether the first row fits this format too. The header alone may be that of another table."""
        return True

    @abstractmethod
    def read_row(self, row: dict[str, str]) -> None: ...

    @classmethod
    def recognises(cls, head: str, path: Path) -> bool:
        lines = list(islice(io.StringIO(head, newline=""), 2 * _LINES_BEFORE_HEADER))
        if (layout := cls._find_layout(lines)) is None:
            return False
        first_line = next(filter(str.strip, lines[layout.lines_before_rows :]), "")
        cells = _first_row([first_line[:_LONGEST_FIRST_LINE]], layout.separator)
        return cls.confirms(
            dict.fromkeys(layout.columns, "") | dict(zip(layout.columns, cells, strict=False))
        )

    def read(self, text: TextIO) -> None:
        first_lines = list(islice(text, _LINES_BEFORE_HEADER))
        if (layout := self._find_layout(first_lines)) is None:
            raise NotTelemetry("the header of this CSV file cannot be read")
        self.layout, columns = layout, layout.columns
        for cells in self._cells_by_row(chain(first_lines[layout.lines_before_rows :], text)):
            # Downloads that were joined each have a header. Unlike a row, a header has no time in it.
            if not any(cell[:1].isdigit() for cell in cells) and (following := self.columns_of(cells)):
                self.finish()
                columns = following
            elif len(cells) < len(columns) or any(cells[len(columns) :]):
                self._reject(f"the row has {len(cells)} cells where the header has {len(columns)}", cells)
            else:
                with self.out.record(cells):
                    self.read_row(dict(zip(columns, cells, strict=False)))
        self.finish()

    @classmethod
    def _find_layout(cls, lines: list[str]) -> CsvLayout | None:
        separators = ",;\t|"
        for index, line in enumerate(lines[:_LINES_BEFORE_HEADER]):
            if declared := re.match(r'"?sep=([^"\r\n])', line):
                separators = declared[1]
            elif len(line) < _LONGEST_FIRST_LINE and not line.lstrip().startswith(("{", "[")):
                for separator in separators:
                    if columns := cls.columns_of(_first_row([line], separator)):
                        return CsvLayout(columns, separator, f"{separator} " in line, index + 1)
                    if columns := cls.implied_columns(_first_row(lines[index:], separator)):
                        return CsvLayout(columns, separator, False, index)
        return None

    def _cells_by_row(self, text: Iterable[str]) -> Iterator[list[str]]:
        csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
        reader = csv.reader(
            self._remembered(text),
            delimiter=self.layout.separator,
            skipinitialspace=self.layout.spaced,
            strict=True,
        )
        while True:
            self.out.line = self.layout.lines_before_rows + reader.line_num + 1
            try:
                cells = next(reader, None)
            except csv.Error:
                self._reject("a quoted cell is not closed properly")
                continue
            if cells is None:
                return
            if any(cell.strip() for cell in cells):
                yield cells

    def _remembered(self, lines: Iterable[str]) -> Iterator[str]:
        for self._last_line in lines:
            yield self._last_line

    def _reject(self, reason: str, cells: list[str] | None = None) -> None:
        """If the row runs on into another file's header, the rows below would be read under the wrong one."""
        if self._find_layout([self._last_line]):
            raise Unread(f"line {self.out.line} runs into another file's header; load the files separately")
        self.out.reject(reason, cells)


def by_spelling(names: Iterable[str]) -> dict[str, str]:
    """The names by their simplified spelling, as `header_names` takes them."""
    return {_spelling(name): name for name in names}


def header_names(cells: list[str], known: Mapping[str, str]) -> list[str]:
    """The names in a header. Those in `known` are found whatever their case, spaces and punctuation."""
    names = [cell.strip('" \t') for cell in cells]
    while names and not names[-1]:
        names.pop()
    return [known.get(_spelling(name), name) for name in names]


def _spelling(name: str) -> str:
    return re.sub(r'[ ._"-]|[^\x00-\x7f]', "", name.lower())


def _first_row(lines: list[str], separator: str) -> list[str]:
    try:
        return next(csv.reader(lines, delimiter=separator, skipinitialspace=True), [])
    except csv.Error:
        return []
