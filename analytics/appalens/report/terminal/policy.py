"""Explanations and simulations, which read better as sentences than as one table."""

import polars as pl

from appalens.english import listed
from appalens.notes import Note
from appalens.report.terminal.screen import Screen, short_form
from appalens.table import Table

_MOST_SHOWN = 5
_MOST_IN_A_CELL = 2
OPENED_HEADING = "What the change opens, judged by the old policy's labels:"


def differences(screen: Screen, rows: Table) -> None:
    screen.table(rows if rows["accepted"].any() else rows.drop("accepted"))


def explanations(screen: Screen, rows: Table) -> None:
    """A sentence on each tool and gap, then the commonest lists of causes."""
    common = rows.group_by("tool", "gap", maintain_order=True).head(_MOST_SHOWN)
    if hidden := rows.height - common.height:
        left_out = f"{hidden:,} rarer lists of causes are not shown; --format json or csv has them all."
        screen.notes.append(Note(left_out))
    shown = screen.first_rows(common)
    for sentence in shown["summary"].unique(maintain_order=True):
        screen.paragraph(sentence, indent="- ", hanging="  ")
    if shown.height:
        screen.line()
    screen.table(_with_short_lists(shown.select(short_form(rows).columns), "cause_calls"))


def flows(screen: Screen, rows: Table) -> None:
    screen.table(_with_short_lists(short_form(rows), "source_calls", "sink_calls"))


def _with_short_lists(rows: pl.DataFrame, *columns: str) -> pl.DataFrame:
    """These columns with their first few entries, less those that have none."""
    for name in filter(rows.columns.__contains__, columns):
        lists = rows[name].to_list()
        if any(lists):
            rows = rows.with_columns(pl.Series(name, [listed(each, most=_MOST_IN_A_CELL) for each in lists]))
        else:
            rows = rows.drop(name)
    return rows


def flow_conversations(screen: Screen, rows: Table) -> None:
    """Each call with its time or, as the event log has none, with its depth in the conversation."""
    where = "depth" if rows["sink_time"].has_nulls() else "time"
    calls = [name for name in ("source", "also_source", "sink") if name in rows.columns]
    columns = [column for name in calls for column in (name, f"{name}_call", f"{name}_{where}")]
    columns = [column for column in columns if not column.endswith("_call") or rows[column].count()]
    rest = [name for name in ("label", "checks", "certainty") if name in rows.columns]
    screen.table(rows.select("conversation", *columns, *rest))


def simulation(screen: Screen, changes: Table, opened: Table, on_fidelity: str, on_opened: str) -> None:
    screen.paragraph(on_fidelity)
    screen.line()
    if opened.height:
        screen.line(OPENED_HEADING)
        screen.table(opened)
    else:
        screen.paragraph(on_opened)
    sentence, changed = changed_checks(changes)
    screen.heading(sentence)
    if changed.height:
        screen.table(changed)


def changed_checks(changes: Table) -> tuple[str, pl.DataFrame]:
    """A sentence on how many checks change, and their rows."""
    changed = changes.filter(changes["change"] != "unchanged")
    sentence = f"{changed['checks'].sum():,} of {changes['checks'].sum():,} checks change or may change."
    now = ["now"] if changed["now"].count() else []
    shown = changed.select("tool", "was", "change", *now, "checks", "conversations", "calls", "causes")
    return sentence, _with_short_lists(shown, "calls", "causes")
