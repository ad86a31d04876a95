"""A comparison as people read it: one line per metric, in the metric's own unit."""

from __future__ import annotations

import shutil
import textwrap
from collections import defaultdict
from collections.abc import Callable, Iterator
from enum import Enum
from functools import partial
from typing import Any, TextIO

import polars as pl

from appalens.policy.wording import counted
from appalens.questions.compared import METRICS, TRAFFIC, Traffic, Unit
from appalens.report.escape import for_terminal
from appalens.report.tables import write_table
from appalens.report.values import MISSING, dollars, duration, number, percent, short_policy

_MOVED = ("up", "down", "new", "gone")
_SHOW: dict[Unit, Callable[[float | None], str]] = {
    Unit.RATE: percent,
    Unit.SECONDS: duration,
    Unit.DOLLARS: dollars,
    Unit.TOKENS: partial(number, digits=3),
    Unit.COUNT: partial(number, digits=3),
    Unit.SCORE: partial(number, digits=2),
}


class Axis(Enum):
    """What the changes of several metrics can be drawn along together."""

    POINTS = "change in percentage points"
    RELATIVE = "change in percent of before"
    TIME = "change in time"

    @classmethod
    def of(cls, metric: str) -> Axis:
        return {Unit.RATE: cls.POINTS, Unit.SECONDS: cls.TIME}.get(METRICS[metric].unit, cls.RELATIVE)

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


def sizes_of(rows: pl.DataFrame) -> tuple[Traffic, dict[str, Any]]:
    """What the sides consist of, and the row that counts all of it."""
    for traffic in TRAFFIC.values():
        # A gate on another producer's metric adds a row that counts nothing.
        for row in rows.filter(metric=traffic.counted_by).drop_nulls("before_n").iter_rows(named=True):
            return traffic, row
    return TRAFFIC["appa"], rows.row(0, named=True)


def readable(rows: pl.DataFrame) -> pl.DataFrame:
    """`metric tool before after change interval verdict`, as text that is not yet escaped."""
    columns = ["metric", "tool", "before", "after", "change", "interval", "verdict"]
    return pl.DataFrame(map(_readable, rows.iter_rows(named=True)), dict.fromkeys(columns, pl.String))


def moved_tools(rows: pl.DataFrame) -> pl.DataFrame:
    """The per-tool rows that went up or down, largest change first, and each new or gone tool once."""
    moved = rows.filter(pl.col("tool").is_not_null(), pl.col("verdict").is_in(_MOVED))
    # A tool's denial rate is listed only where neither of its parts explains the move.
    by_kind = pl.col("metric").is_in(["block_rate", "narrowing_rate"]).any().over("tool", "verdict")
    moved = moved.filter((pl.col("metric") != "denial_rate") | ~by_kind)
    once = pl.col("change").is_not_null() | pl.struct("tool", "verdict").is_first_distinct()
    return moved.filter(once).sort(-pl.col("change").abs(), "tool", nulls_last=True, maintain_order=True)


def write_comparison(rows: pl.DataFrame, out: TextIO) -> None:
    """What got worse, what got better, and then all that did not clearly move, in a line for each verdict."""
    overall = rows.filter(pl.col("tool").is_null())
    _write_sides(overall, out)
    details = [name for name, metric in METRICS.items() if metric.is_detail]
    overall = overall.filter(~pl.col("metric").is_in(details) | pl.col("gate").is_not_null())

    moved = overall.filter(pl.col("verdict").is_in(["up", "down"]))
    is_routine = pl.col("metric").is_in([name for name, metric in METRICS.items() if metric.is_routine])
    is_worse = pl.col("verdict") == pl.col("bad_direction")
    if moved.filter(~is_routine).is_empty():
        out.write("\nNothing got clearly better or worse.\n")
    for heading, shown in (
        ("Got worse", moved.filter(~is_routine & is_worse)),
        ("Got better", moved.filter(~is_routine & ~is_worse)),
        ("Moved, neither better nor worse", moved.filter(is_routine)),
    ):
        if shown.height:
            out.write(f"\n{heading}\n")
            _write(readable(shown).drop("tool"), out)

    if (tools := moved_tools(rows)).height:
        out.write("\nTools that moved\n")
        _write(readable(tools).select("tool", pl.exclude("tool")), out)
    elif rows["q_value"].count():
        out.write("\nNo tool moved by more than chance explains.\n")

    if lines := list(_folded(overall)):
        out.write("\n")
    width = shutil.get_terminal_size().columns if out.isatty() else None
    for line in lines:
        out.write((textwrap.fill(line, width, subsequent_indent="  ") if width else line) + "\n")


def _write_sides(overall: pl.DataFrame, out: TextIO) -> None:
    traffic, sizes = sizes_of(overall)
    for side in ("before", "after"):
        counts = {traffic.conversation: sizes[f"{side}_conversations"], traffic.item: sizes[f"{side}_n"]}
        size = ", ".join(counted(count, noun) for noun, count in counts.items() if count is not None)
        out.write(f"{side + ':':7} {for_terminal(short_policy(sizes[f'{side}_side']))} ({size})\n")


def _folded(overall: pl.DataFrame) -> Iterator[str]:
    measured = overall.filter(pl.col("before").is_not_null() | pl.col("after").is_not_null())
    for verdict, heading in (("same", "The same"), ("inconclusive", "Inconclusive")):
        texts = readable(measured.filter(verdict=verdict)).select("metric", "before", "after").rows()
        if texts:
            yield f"{heading}: " + ", ".join(
                f"{metric} ({before} to {after})" for metric, before, after in texts
            )
    limited = defaultdict(list)
    for metric, reason in overall.drop_nulls("reason").select("metric", "reason").iter_rows():
        limited[reason].append(metric)
    for reason, metrics in limited.items():
        yield f"{', '.join(metrics)}: {reason}"


def _write(text: pl.DataFrame, out: TextIO) -> None:
    figures = [pl.col(name) for name in ("before", "after", "change")]
    aligned = text.with_columns(figure.str.pad_start(figure.str.len_chars().max()) for figure in figures)
    write_table(aligned, "table", out)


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
