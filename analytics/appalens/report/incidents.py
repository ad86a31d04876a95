"""Incidents as people read them: each level in its metric's own unit."""

from __future__ import annotations

from collections.abc import Callable

import polars as pl

from appalens.questions.departures import SIGNAL_UNITS
from appalens.questions.question import Unit
from appalens.report.values import duration, percent


def shown_as(metric: str) -> Callable[[float | None], str]:
    return duration if SIGNAL_UNITS[metric] is Unit.SECONDS else percent


def readable(rows: pl.DataFrame) -> pl.DataFrame:
    """`rows` with their levels as text, and their times to the minute."""
    levels = [
        pl.Series(
            name, [shown_as(metric)(value) for metric, value in rows.select("metric", name).rows()], pl.String
        )
        for name in ("before", "during")
    ]
    return rows.with_columns(*levels, pl.col("start", "end").dt.strftime("%Y-%m-%d %H:%M"))
