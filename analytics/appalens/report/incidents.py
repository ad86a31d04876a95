"""Incidents as people read them: each level in its metric's own unit."""

from __future__ import annotations

import polars as pl

from appalens.report.values import formatter


def readable(rows: pl.DataFrame) -> pl.DataFrame:
    """`rows` with their levels as text, and their times to the minute."""
    for level in ("before", "during"):
        texts = [formatter(metric)(value) for metric, value in rows.select("metric", level).rows()]
        rows = rows.with_columns(pl.Series(level, texts, pl.String))
    return rows.with_columns(pl.col("start", "end").dt.strftime("%Y-%m-%d %H:%M"))
