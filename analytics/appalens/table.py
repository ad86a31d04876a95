"""The rows of an answer, together with what a reader must know to use them."""

from __future__ import annotations

from typing import Self

import polars as pl


class Table(pl.DataFrame):
    """A Polars frame with `notes`: caveats, and the reason for each figure that is NULL."""

    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, frame: pl.DataFrame, *notes: str) -> Self:
        """`frame` with its own notes, if it has any, followed by `notes`."""
        table = cls(frame.get_columns())
        table.notes = tuple(dict.fromkeys([*getattr(frame, "notes", ()), *notes]))
        return table
