"""The rows of an answer, together with what a reader must know to use them."""

from __future__ import annotations

from typing import Self

import polars as pl

from appalens.notes import Note
from appalens.questions.question import ANY_ROWS, Question


class Table(pl.DataFrame):
    """A Polars frame with `notes`: caveats, and the reason for each figure that is missing."""

    notes: tuple[Note, ...] = ()
    declaration: Question = ANY_ROWS  # of the question that the rows answer

    @classmethod
    def of(cls, frame: pl.DataFrame, *notes: str) -> Self:
        """`frame` with its own notes, if it has any, followed by `notes`."""
        table = cls(frame.get_columns())
        if isinstance(frame, Table):
            table.declaration = frame.declaration
            notes = (*frame.notes, *notes)
        table.notes = tuple(dict.fromkeys(map(Note.of, notes)))
        return table

    def led_by(self, *notes: str) -> Self:
        """With `notes` before its own."""
        table = self.of(self)
        table.notes = tuple(dict.fromkeys(map(Note.of, (*notes, *self.notes))))
        return table

    def declared_as(self, question: Question) -> Self:
        table = self.of(self)
        table.declaration = question
        return table
