"""A comparison as people read it: one line per metric, in the metric's own unit."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from enum import Enum
from functools import partial
from typing import Any

import polars as pl

from appalens.questions.compared import METRICS, TRAFFIC, traffic_of
from appalens.questions.metric import ComparedTraffic, Quantity
from appalens.report.values import MISSING, dollars, duration, number, percent
from appalens.table import Table

_MOVED = ("up", "down", "new", "gone")
_SHOW: dict[Quantity, Callable[[float | None], str]] = {
    Quantity.RATE: percent,
    Quantity.SECONDS: duration,
    Quantity.DOLLARS: dollars,
    Quantity.TOKENS: partial(number, digits=3),
    Quantity.COUNT: partial(number, digits=3),
    Quantity.SCORE: partial(number, digits=2),
}


class Axis(Enum):
    """An axis that the changes of several metrics can share in a chart."""

    POINTS = "change in percentage points"
    RELATIVE = "change in percent of before"
    TIME = "change in time"

    @classmethod
    def of(cls, metric: str) -> Axis:
        return {Quantity.RATE: cls.POINTS, Quantity.SECONDS: cls.TIME}.get(METRICS[metric].unit, cls.RELATIVE)

    def rows(self, rows: pl.DataFrame) -> pl.DataFrame:
        return rows.filter(pl.col("metric").is_in([name for name in METRICS if Axis.of(name) is self]))

    def place(self, change: float | None, before: float | None) -> float | None:
        if change is None or self is Axis.TIME:
            return change
        if self is Axis.POINTS:
            return 100 * change
        return 100 * change / before if before else None


def shown_as(metric: str) -> Callable[[float | None], str]:
    return _SHOW[METRICS[metric].unit]


def judged(row: dict[str, Any]) -> str:
    """A row's verdict, with up or down read as worse or better or, where it is neither, as moved."""
    if row["verdict"] not in ("up", "down"):
        return str(row["verdict"])
    if METRICS[row["metric"]].is_routine:
        return "moved"
    return "worse" if row["verdict"] == row["bad_direction"] else "better"


def sizes_of(rows: pl.DataFrame) -> tuple[ComparedTraffic, dict[str, Any]]:
    """The words for this producer's traffic, and the row whose sizes cover all of that traffic."""
    for traffic in [*TRAFFIC.values(), traffic_of("appa")]:
        # A gate on another producer's metric adds a row that counts nothing.
        for row in rows.filter(metric=traffic.counted_by).drop_nulls("before_n").iter_rows(named=True):
            return traffic, row
    # Under a tool filter, turns and runs have no figures.
    for row in rows.filter(metric="denial_rate").drop_nulls("before_n").iter_rows(named=True):
        return replace(traffic_of("appa"), item="decision"), row
    return traffic_of("appa"), rows.row(0, named=True)


def readable(rows: pl.DataFrame) -> pl.DataFrame:
    """`metric tool before after change interval verdict`, as text that is not yet escaped."""
    columns = ["metric", "tool", "before", "after", "change", "interval", "verdict"]
    return pl.DataFrame(map(_readable, rows.iter_rows(named=True)), dict.fromkeys(columns, pl.String))


def in_units(rows: Table) -> Table:
    """Every column, with the figures as `readable` gives them."""
    texts = readable(rows)
    others = rows.drop(*texts.columns, "low", "high", strict=False)
    return Table.of(texts.hstack(others), *rows.notes)


def moved_tools(rows: pl.DataFrame) -> pl.DataFrame:
    """The per-tool rows that went up or down, largest change first, and each new or gone tool once."""
    moved = rows.filter(pl.col("tool").is_not_null(), pl.col("verdict").is_in(_MOVED))
    # A tool's denial rate is listed only where neither of its parts explains the move.
    by_kind = pl.col("metric").is_in(["block_rate", "narrowing_rate"]).any().over("tool", "verdict")
    moved = moved.filter((pl.col("metric") != "denial_rate") | ~by_kind)
    once = pl.col("change").is_not_null() | pl.struct("tool", "verdict").is_first_distinct()
    return moved.filter(once).sort(-pl.col("change").abs(), "tool", nulls_last=True, maintain_order=True)


def _readable(row: dict[str, Any]) -> dict[str, Any]:
    show = shown_as(row["metric"])

    def signed(change: float | None, points: str = "") -> str:
        if change is None:
            return MISSING
        size = show(abs(change)).replace("%", points)
        if change == 0:
            return size
        return f"+{size}" if change > 0 else f"-{size}"

    return {key: row[key] for key in ("metric", "tool", "verdict")} | {
        "before": show(row["before"]),
        "after": show(row["after"]),
        "change": signed(row["change"], " pt"),
        "interval": MISSING if row["low"] is None else f"{signed(row['low'])} to {signed(row['high'])}",
    }
