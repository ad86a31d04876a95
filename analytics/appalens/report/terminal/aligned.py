"""A table of aligned columns.

On a terminal, long text wraps and columns that do not fit continue below. A pipe gets every row whole on one
line.
"""

from __future__ import annotations

import math
import shutil
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import TextIO

import polars as pl
from rich.cells import cell_len

from appalens.questions.question import Question
from appalens.report.escape import for_terminal
from appalens.report.values import formatter, is_numeric

_GAP = 2
_NARROWEST_TEXT = 24


@dataclass(frozen=True)
class _Column:
    heading: list[str]  # its lines
    cells: list[str]
    numeric: bool = False
    wraps: bool = False

    @classmethod
    def of(cls, column: pl.Series, question: Question) -> _Column:
        show = formatter(column.name, has_unit=question.has_units)
        cells = [for_terminal(show(value)) for value in column.to_list()]
        numeric = is_numeric(column)
        wraps = not numeric and not column.dtype.is_temporal()
        return cls([for_terminal(column.name)], cells, numeric, wraps)

    def widest(self) -> int:
        return _widest([*self.heading, *self.cells])

    def narrowest(self) -> int:
        """The least width at which no word is broken and text is still easy to read."""
        if not self.wraps:
            return self.widest()
        words = {word for cell in self.cells for word in cell.split(" ")}
        return min(self.widest(), max(_NARROWEST_TEXT, _widest([*self.heading, *words])))

    def overhang(self) -> int:
        """By how much the heading is wider than the cells."""
        return self.widest() - _widest(self.cells)

    def stacked(self) -> _Column:
        """With the heading broken after its underscores."""
        words = self.heading[0].replace("_", "_ ")
        lines = textwrap.wrap(words, max(_widest(self.cells), 1), break_long_words=False)
        return replace(self, heading=[line.replace("_ ", "_") for line in lines])

    def padded(self, heading_height: int) -> list[str]:
        """The heading, a rule and the cells, all of one width."""
        width = self.widest()
        above = [""] * (heading_height - len(self.heading))
        rule = ["─" * width] if heading_height else []
        lines = []
        for text in (*above, *self.heading, *rule, *self.cells):
            padding = " " * (width - cell_len(text))
            lines.append(padding + text if self.numeric else text + padding)
        return lines


def aligned_lines(
    headings: Sequence[str], rows: Sequence[Sequence[str]], numeric: Sequence[bool]
) -> list[str]:
    """A table of cells that are already text and escaped, with each row on one line."""
    return _lines([_Column([name], [row[n] for row in rows], numeric[n]) for n, name in enumerate(headings)])


def _lines(columns: Sequence[_Column]) -> list[str]:
    heading_height = max((len(column.heading) for column in columns), default=0)
    padded = [column.padded(heading_height) for column in columns]
    return [(" " * _GAP).join(cells).rstrip() for cells in zip(*padded, strict=True)]


def write_aligned(frame: pl.DataFrame, out: TextIO, question: Question) -> None:
    columns = [_Column.of(column, question) for column in frame]
    if not out.isatty():
        out.writelines(f"{line}\n" for line in _lines(columns))
        return
    if frame.is_empty():
        out.write("No rows.\n")
        return
    room = shutil.get_terminal_size().columns
    if frame.height == 1 and _span(column.widest() for column in columns) > room:
        columns = _on_its_side(columns)
    blocks = _in_blocks(_stack_headings(columns, room), room)
    out.write("\n\n".join("\n".join(_lines(_wrapped(block, room))) for block in blocks) + "\n")


def _on_its_side(columns: Sequence[_Column]) -> list[_Column]:
    """A single row as a list of names and values."""
    names = _Column([], [column.heading[0] for column in columns])
    values = _Column([], [column.cells[0] for column in columns], wraps=True)
    return [names, values]


def _stack_headings(columns: Sequence[_Column], room: int) -> list[_Column]:
    """Break headings over several lines until the columns fit, starting with those that save most."""
    columns = list(columns)
    for index in sorted(range(len(columns)), key=lambda index: -columns[index].overhang()):
        if columns[index].overhang() and _span(column.widest() for column in columns) > room:
            columns[index] = columns[index].stacked()
    return columns


def _in_blocks(columns: list[_Column], room: int) -> list[list[_Column]]:
    """Columns that do not fit continue in a further table, which repeats the first column."""
    blocks = [columns[:2]]
    for column in columns[2:]:
        if _span(each.narrowest() for each in (*blocks[-1], column)) > room:
            blocks.append(columns[:1])
        blocks[-1].append(column)
    return blocks


def _widths(columns: Sequence[_Column], room: int) -> list[int]:
    """Narrow the text columns until the table fits, each in proportion to the room that it can spare."""
    excess = _span(column.widest() for column in columns) - room
    slack = [column.widest() - column.narrowest() for column in columns]
    if excess <= 0 or not any(slack):
        return [column.widest() for column in columns]
    saved = [min(spare, math.ceil(excess * spare / sum(slack))) for spare in slack]
    return [column.widest() - less for column, less in zip(columns, saved, strict=True)]


def _wrapped(columns: Sequence[_Column], room: int) -> list[_Column]:
    """With a cell for each line that a row takes in `room`."""
    from rich.console import Console
    from rich.text import Text

    console, widths = Console(), _widths(columns, room)
    lines: list[tuple[str, ...]] = []
    for row in zip(*(column.cells for column in columns), strict=True):
        cells = (Text(cell).wrap(console, width) for cell, width in zip(row, widths, strict=True))
        lines += zip_longest(*([line.plain.rstrip() for line in cell] for cell in cells), fillvalue="")
    return [replace(column, cells=[line[n] for line in lines]) for n, column in enumerate(columns)]


def _span(widths: Iterable[int]) -> int:
    return sum(width + _GAP for width in widths) - _GAP


def _widest(texts: Iterable[str]) -> int:
    return max(map(cell_len, texts), default=0)
