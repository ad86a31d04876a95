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

    def only(self, *columns: str) -> Result:
        """These columns and their intervals. Unlike `select`, it keeps the notes and the display."""
        names = (f"{name}{end}" for name in columns for end in ("", "_low", "_high"))
        kept = [name for name in dict.fromkeys(names) if name in columns or name in self.columns]
        return Result.of(self.select(kept), *self.notes)

    def chart(self) -> Any:
        """An Altair chart of these rows."""
        from appalens.report.charts import chart_for
        from appalens.report.notebook import draw_offline

        draw_offline()
        return chart_for(self.question, self)

    @property
    def plot(self) -> Any:
        """Polars' own charts, such as `plot.bar(x=..., y=...)`, which then draw offline as well."""
        from appalens.report.notebook import draw_offline

        draw_offline()
        return super().plot

    def _repr_html_(self, *, _from_series: bool = False) -> str:
        from appalens.report.notebook import comparison_html, table_html

        return (comparison_html if self.question == "compare" else table_html)(self, self.notes)
