"""A comparison, with what got worse first."""

from collections import defaultdict
from collections.abc import Iterator

import polars as pl

from appalens.english import counted
from appalens.questions.compared import METRICS
from appalens.report.comparison import judged, moved_tools, readable, sizes_of
from appalens.report.terminal.screen import Screen
from appalens.report.values import short_policy
from appalens.table import Table

_HEADINGS = {"worse": "Got worse", "better": "Got better", "moved": "Moved, neither better nor worse"}


def show(screen: Screen, rows: Table) -> None:
    """What got worse, what got better, and then all that did not clearly move, in a line for each verdict."""
    overall = rows.filter(pl.col("tool").is_null())
    _sides(screen, overall)
    details = [name for name, metric in METRICS.items() if metric.is_detail]
    overall = overall.filter(~pl.col("metric").is_in(details) | pl.col("gate").is_not_null())

    moves = pl.Series([judged(row) for row in overall.iter_rows(named=True)], dtype=pl.String)
    if "worse" not in moves and "better" not in moves:
        screen.heading("Nothing got clearly better or worse.")
    for move, heading in _HEADINGS.items():
        if move in moves:
            screen.heading(heading)
            _table(screen, readable(overall.filter(moves == move)).drop("tool"))

    if (tools := moved_tools(rows)).height:
        screen.heading("Tools that moved")
        _table(screen, readable(tools).select("tool", pl.exclude("tool")))
    elif rows["q_value"].count():
        screen.heading("No tool moved by more than chance explains.")

    if lines := list(_folded(overall)):
        screen.line()
    for line in lines:
        screen.paragraph(line, hanging="  ")


def _sides(screen: Screen, overall: pl.DataFrame) -> None:
    traffic, sizes = sizes_of(overall)
    for side in ("before", "after"):
        counts = {traffic.conversation: sizes[f"{side}_conversations"], traffic.item: sizes[f"{side}_n"]}
        size = ", ".join(counted(count, noun) for noun, count in counts.items() if count is not None)
        screen.line(f"{side + ':':7} {short_policy(sizes[f'{side}_side'])} ({size})")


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


def _table(screen: Screen, text: pl.DataFrame) -> None:
    figures = [pl.col(name) for name in ("before", "after", "change")]
    aligned = text.with_columns(figure.str.pad_start(figure.str.len_chars().max()) for figure in figures)
    screen.table(aligned)
