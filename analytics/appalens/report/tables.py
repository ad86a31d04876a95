"""Writes rows for a terminal, or as JSON, CSV or Markdown."""

import csv
import shutil
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any, TextIO

import polars as pl
from rich.cells import cell_len

from appalens.errors import check_choice
from appalens.report.escape import for_csv, for_json, for_markdown, for_terminal
from appalens.report.values import formatter, plain, to_json

_GAP = "  "
_NARROWEST_TEXT = 24


def write_table(frame: pl.DataFrame, format: str, out: TextIO) -> None:
    """Write `frame` to `out` as `table`, `json`, `csv` or `markdown`."""
    writers = {"table": _write_aligned, "json": _write_json, "csv": _write_csv, "markdown": _write_markdown}
    check_choice("format", format, writers)
    writers[format](frame, out)


def is_numeric(column: pl.Series) -> bool:
    """Whether a column is aligned to the right."""
    return column.dtype.is_numeric() or column.dtype == pl.Duration


def _write_json(frame: pl.DataFrame, out: TextIO) -> None:
    out.write("[")
    for index, row in enumerate(frame.iter_rows(named=True)):
        out.write((",\n " if index else "") + for_json(to_json(row)))
    out.write("]\n")


def _write_csv(frame: pl.DataFrame, out: TextIO) -> None:
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(map(for_csv, frame.columns))
    writer.writerows(map(_csv_cell, row) for row in frame.iter_rows())


def _csv_cell(value: Any) -> Any:
    value = plain(value)
    if isinstance(value, bool | list | dict):
        return for_json(to_json(value))
    return for_csv(value) if isinstance(value, str) else value


def _write_markdown(frame: pl.DataFrame, out: TextIO) -> None:
    if not frame.width:
        return
    columns = []
    for column in frame:
        cells = map(formatter(column.name), column.to_list())
        rule, cells = ("---:", cells) if is_numeric(column) else ("---", map(for_markdown, cells))
        columns.append([for_markdown(column.name), rule, *cells])
    out.writelines(f"| {' | '.join(row)} |\n" for row in zip(*columns, strict=True))


@dataclass
class _Column:
    """One column of an aligned table."""

    heading: list[str]
    cells: list[str]
    numeric: bool
    wraps: bool
    width: int

    @classmethod
    def of(cls, column: pl.Series) -> "_Column":
        heading, show = for_terminal(column.name), formatter(column.name)
        cells = [for_terminal(show(value)) for value in column.to_list()]
        numeric = is_numeric(column)
        return cls(
            [heading], cells, numeric, not (numeric or column.dtype.is_temporal()), _widest([heading, *cells])
        )

    def narrowest(self) -> int:
        """The least width at which no word is broken and text is still easy to read."""
        if not self.wraps:
            return self.width
        words = {word for cell in self.cells for word in cell.split()}
        return min(self.width, max(_NARROWEST_TEXT, _widest([*self.heading, *words])))

    def stack_heading(self) -> None:
        """Break a heading that is wider than its cells after its underscores."""
        words = self.heading[0].replace("_", "_ ")
        lines = textwrap.wrap(words, max(_widest(self.cells), 1), break_long_words=False)
        self.heading = [line.replace("_ ", "_") for line in lines]
        self.width = _widest([*self.heading, *self.cells])

    def lines(self, cell: str) -> list[str]:
        if _width(cell) <= self.width:
            return [cell]
        characters = self.width * len(cell) // _width(cell)
        return textwrap.wrap(cell, characters, break_long_words=False, break_on_hyphens=False)

    def pad(self, text: str) -> str:
        padding = " " * (self.width - _width(text))
        return padding + text if self.numeric else text + padding


def _write_aligned(frame: pl.DataFrame, out: TextIO) -> None:
    if frame.is_empty() and out.isatty():
        out.write("No rows.\n")
        return
    columns = [_Column.of(column) for column in frame]
    blocks = [columns]
    if out.isatty():
        room = shutil.get_terminal_size().columns
        if frame.height == 1 and _excess(columns, room) > 0:
            columns = _on_its_side(columns)
        _fit(columns, room)
        blocks = _in_blocks(columns, room)
    for index, block in enumerate(blocks):
        out.write("\n" if index else "")
        out.writelines(_GAP.join(map(_Column.pad, block, line)).rstrip() + "\n" for line in _lines(block))


def _lines(columns: list[_Column]) -> Iterator[tuple[str, ...]]:
    if heading := list(zip_longest(*(reversed(column.heading) for column in columns), fillvalue="")):
        yield from reversed(heading)
        yield tuple("─" * column.width for column in columns)
    for row in zip(*(column.cells for column in columns), strict=True):
        yield from zip_longest(*map(_Column.lines, columns, row), fillvalue="")


def _on_its_side(columns: list[_Column]) -> list[_Column]:
    """A single row as a list of names and values."""
    names, values = [column.heading[0] for column in columns], [column.cells[0] for column in columns]
    return [
        _Column([], names, False, False, _widest(names)),
        _Column([], values, False, True, _widest(values)),
    ]


def _fit(columns: list[_Column], room: int) -> None:
    """Narrow the columns towards `room`, as far as that cuts nothing."""
    for column in sorted(columns, key=lambda column: _widest(column.cells) - column.width):
        if _excess(columns, room) > 0 and column.width > _widest(column.cells):
            column.stack_heading()
    if (excess := _excess(columns, room)) <= 0:
        return
    slack = [column.width - column.narrowest() for column in columns]
    for column, spare in zip(columns, slack, strict=True):
        if spare:
            column.width -= min(spare, -(-excess * spare // sum(slack)))


def _in_blocks(columns: list[_Column], room: int) -> list[list[_Column]]:
    """Columns that do not fit go on below, beside the first one again."""
    blocks = [columns[:2]]
    for column in columns[2:]:
        if _excess([*blocks[-1], column], room) > 0:
            blocks.append(columns[:1])
        blocks[-1].append(column)
    return blocks


def _excess(columns: list[_Column], room: int) -> int:
    return sum(column.width + len(_GAP) for column in columns) - len(_GAP) - room


def _width(text: str) -> int:
    return len(text) if text.isascii() else cell_len(text)


def _widest(texts: list[str]) -> int:
    return max(map(_width, texts), default=0)
