"""Incidents: a few lines each, as their traits fit no table."""

from appalens.policy.wording import counted
from appalens.report.incidents import readable
from appalens.report.terminal.screen import Screen
from appalens.report.values import duration
from appalens.table import Table

_TRAITS = {"sets_apart": "set apart by", "began": "began then", "also": "also rose"}


def incidents(screen: Screen, rows: Table) -> None:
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
