"""The terminal that layouts write to, and the default layout: one table of the main columns."""

from __future__ import annotations

import importlib
import shutil
import sys
import textwrap
from dataclasses import dataclass, field
from typing import TextIO

import polars as pl

from appalens.notes import Note
from appalens.questions.question import ANY_ROWS, Question
from appalens.report.escape import for_terminal
from appalens.report.terminal.aligned import write_aligned
from appalens.table import Table

_NARROWEST_PARAGRAPH = 60


@dataclass
class Screen:
    out: TextIO
    limit: int | None = None  # the most rows to print in each table
    notes: list[Note] = field(default_factory=list)  # these say what the layout left out

    def show(self, rows: Table) -> None:
        """An answer, in its question's layout or else its short form."""
        question = rows.declaration
        if question.layout is None:
            self.table(short_form(rows), question)
            return
        module, function = question.layout.split(".")
        getattr(importlib.import_module(f"{__package__}.{module}"), function)(self, rows)

    def first_rows(self, rows: pl.DataFrame) -> pl.DataFrame:
        """As many rows as the limit allows. A note tells of the others."""
        if self.limit is None or rows.height <= self.limit:
            return rows
        cut = f"These are the first {self.limit:,} of {rows.height:,} rows; --limit N prints more."
        self.notes.append(Note(cut))
        return rows.head(self.limit)

    def table(self, rows: pl.DataFrame, question: Question = ANY_ROWS) -> None:
        write_aligned(self.first_rows(rows), self.out, question)

    def line(self, text: str = "") -> None:
        self.out.write(for_terminal(text) + "\n")

    def heading(self, text: str) -> None:
        """A line with an empty one before it."""
        self.line()
        self.line(text)

    def paragraph(self, text: str, *, indent: str = "", hanging: str = "") -> None:
        """Text that wraps on a terminal and stays on one line in a pipe."""
        width = sys.maxsize
        if self.out.isatty():
            width = max(_NARROWEST_PARAGRAPH, shutil.get_terminal_size().columns - 1)
        wrapper = textwrap.TextWrapper(
            width, indent, hanging or indent, break_long_words=False, break_on_hyphens=False
        )
        self.out.write(wrapper.fill(for_terminal(text)) + "\n")


def short_form(rows: Table) -> pl.DataFrame:
    """The keys, then the columns of the question's short form that hold a value."""
    question = rows.declaration
    if question.short is None:
        return rows.drop(question.hidden, strict=False)
    keys = question.keys_in(rows.columns)
    figures = [name for name in question.short if name in rows.columns and name not in keys]
    known = [name for name in figures if rows[name].count()]
    return rows.select(*keys, *(known or figures))
