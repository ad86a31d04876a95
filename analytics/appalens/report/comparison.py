"""A comparison as people read it: one line per metric, in the metric's own unit."""

from __future__ import annotations

from collections import defaultdict
from typing import Any, TextIO

import polars as pl

from appalens.report.escape import for_terminal
from appalens.report.tables import write_table
from appalens.report.values import MISSING, duration, number, percent, short_policy

_MOVED = ("up", "down", "new", "gone")
# Left to the other formats, unless a gate asks for them.
_DETAILS = ("remedy_executed_share", "denial_rate_from_mix", "block_rate_from_mix")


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
    overall = rows.filter(pl.col("tool").is_null())
    sizes = overall.row(by_predicate=pl.col("metric") == "error_rate", named=True)
    for side in ("before", "after"):
        counts = {"conversation": sizes[f"{side}_conversations"], "check": sizes[f"{side}_n"]}
        size = ", ".join(f"{number(n)} {name}{'s' * (n != 1)}" for name, n in counts.items() if n is not None)
        out.write(f"{side + ':':7} {for_terminal(short_policy(sizes[f'{side}_side']))} ({size})\n")
    overall = overall.filter(~pl.col("metric").is_in(_DETAILS) | pl.col("gate").is_not_null())
    out.write("\n")
    shown = overall.filter(pl.col("before").is_not_null() | pl.col("after").is_not_null())
    _write(readable(shown).drop("tool"), out)

    if (moved := moved_tools(rows)).height:
        out.write("\nTools that moved\n")
        _write(readable(moved).select("tool", pl.exclude("tool")), out)
    elif rows["q_value"].count():
        out.write("\nNo tool moved by more than chance explains.\n")

    limited = defaultdict(list)
    for metric, reason in overall.drop_nulls("reason").select("metric", "reason").iter_rows():
        limited[reason].append(metric)
    out.write("\n" * bool(limited))
    out.writelines(f"{', '.join(metrics)}: {reason}\n" for reason, metrics in limited.items())


def _write(text: pl.DataFrame, out: TextIO) -> None:
    figures = [pl.col(name) for name in ("before", "after", "change")]
    aligned = text.with_columns(figure.str.pad_start(figure.str.len_chars().max()) for figure in figures)
    write_table(aligned, "table", out)


def _readable(row: dict[str, Any]) -> dict[str, Any]:
    is_duration = row["metric"].endswith("_s")
    show = duration if is_duration else percent

    def signed(change: float | None, unit: str = "") -> str:
        if change is None:
            return MISSING
        size = duration(abs(change)) if is_duration else percent(abs(change)).replace("%", unit)
        return ("+" if change > 0 else "-" if change < 0 else "") + size

    return {key: row[key] for key in ("metric", "tool", "verdict")} | {
        "before": show(row["before"]),
        "after": show(row["after"]),
        "change": signed(row["change"], " pt"),
        "interval": MISSING if row["low"] is None else f"{signed(row['low'])} to {signed(row['high'])}",
    }
