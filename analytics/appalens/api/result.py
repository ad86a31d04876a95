"""What the methods of `Lens` return."""

from __future__ import annotations

from typing import Any, Self

import polars as pl

from appalens.table import Table


class Result(Table):
    """A Polars frame with `notes`, which displays as a table and draws itself with `chart()`."""

    question: str = ""  # the method of `Lens` that gave it

    @classmethod
    def answering(cls, question: str, frame: pl.DataFrame) -> Self:
        result = cls.of(frame)
        result.question = question
        return result

    def chart(self) -> Any:
        """An Altair chart of these rows."""
        from appalens.report.charts import chart_for

        return chart_for(self.question, self)
