"""Short forms that depend on what the rows hold."""

import polars as pl

from appalens.questions.appa import REMEDIES, REMEDY_OUTCOMES
from appalens.questions.awp.runs import RUNS
from appalens.questions.store import TIMELINE
from appalens.report.terminal.screen import Screen, short_form
from appalens.table import Table


def remedies(screen: Screen, rows: Table) -> None:
    shown = short_form(rows)
    if "outcome" in rows.columns:  # these would only repeat each row's outcome
        shown = shown.drop(*REMEDY_OUTCOMES, "success_rate", strict=False)
    screen.table(shown, REMEDIES)


def timeline(screen: Screen, rows: Table) -> None:
    shown = short_form(rows)
    if rows["trajectory"].drop_nulls().n_unique() < 2:  # there were no subagents
        shown = shown.drop("trajectory", strict=False)
    screen.table(shown, TIMELINE)


def runs(screen: Screen, rows: Table) -> None:
    """Each sub-run hangs under its parent."""
    # No-break spaces, so that a narrow terminal does not wrap a branch away from its run.
    branches = ["\xa0\xa0" * (depth - 1) + "└\xa0" if depth else "" for depth in rows["depth"]]
    tree = pl.Series("run_id", branches, pl.String) + rows["run_id"]
    screen.table(short_form(rows).with_columns(tree), RUNS)
