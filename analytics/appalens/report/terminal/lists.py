"""Layouts for lists whose best form depends on what the rows hold."""

import polars as pl

from appalens.english import counted
from appalens.questions.appa import REMEDY_OUTCOMES
from appalens.report.incidents import readable
from appalens.report.terminal.screen import Screen, short_form
from appalens.report.values import duration
from appalens.table import Table

_TRAITS = {"sets_apart": "set apart by", "began": "began then", "also": "also rose"}


def remedies(screen: Screen, rows: Table) -> None:
    shown = short_form(rows)
    if "outcome" in rows.columns:  # these would only repeat each row's outcome
        shown = shown.drop(*REMEDY_OUTCOMES, "success_rate", strict=False)
    screen.table(shown)


def timeline(screen: Screen, rows: Table) -> None:
    shown = short_form(rows)
    if rows["trajectory"].drop_nulls().n_unique() < 2:  # there were no subagents
        shown = shown.drop("trajectory", strict=False)
    screen.table(shown)


def runs(screen: Screen, rows: Table) -> None:
    """Each sub-run hangs under its parent."""
    # No-break spaces, so that a narrow terminal does not wrap a branch away from its run.
    branches = ["\xa0\xa0" * (depth - 1) + "└\xa0" if depth else "" for depth in rows["depth"]]
    tree = pl.Series("run_id", branches, pl.String) + rows["run_id"]
    screen.table(short_form(rows).with_columns(tree))


def incidents(screen: Screen, rows: Table) -> None:
    """A few lines for each, as their traits fit no table."""
    shown = screen.first_rows(rows)
    for place, (row, length) in enumerate(
        zip(readable(shown).to_dicts(), shown["end"] - shown["start"], strict=True)
    ):
        if place:
            screen.line()
        lasted = duration(length.total_seconds())
        screen.line(f"{row['start']} to {row['end']} UTC ({lasted}{', ongoing' if row['ongoing'] else ''})")
        what = row["metric"] if row["subject"] is None else f"{row['metric']} of {row['subject']}"
        affected = counted(row["conversations"], "conversation")
        lines = [f"{what}: {row['before']} before, {row['during']} during; {affected}"]
        lines += [f"{label}: {', '.join(row[name])}" for name, label in _TRAITS.items() if row[name]]
        for line in lines:
            screen.paragraph(line, indent="  ", hanging="    ")
