"""Tightening drafts and the outcome of a combined change, as paragraphs."""

from collections.abc import Iterable

from appalens.policy.wording import counted, listed
from appalens.report.terminal.screen import Screen
from appalens.table import Table


def tightenings(screen: Screen, rows: Table) -> None:
    for number, row in enumerate(screen.first_rows(rows).iter_rows(named=True), 1):
        screen.paragraph(f"{number}. {_capitalized(row['change'])}", hanging="   ")
        labels = ("Evidence", "Caution", "Patch", "Id")
        _details(screen, [("Closes", listed(row["closes"])), *((each, row[each.lower()]) for each in labels)])


def outcomes(screen: Screen, rows: Table) -> None:
    for row in screen.first_rows(rows).iter_rows(named=True):
        is_fixed = row["status"] == "fixed"
        name = row["finding"] or row["id"] or "a draft that was named"
        gaps = f" ({' + '.join(row['gaps'])})" if row["gaps"] else ""
        screen.paragraph(f"{_capitalized(row['status'].replace('_', ' '))}: {name}{gaps}", hanging="   ")
        helped = None
        if is_fixed and row["conversations"]:
            helped = f"{row['helped_conversations']:,} of {counted(row['conversations'], 'conversation')}"
        obstacles = [("Not taken" if is_fixed else "Why not", each) for each in row["passed_over"]]
        _details(
            screen, [("Edit", row["change"]), ("Helps", helped), ("Caution", row["caution"]), *obstacles]
        )


def _details(screen: Screen, details: Iterable[tuple[str, str | None]]) -> None:
    for label, text in details:
        if text:
            screen.paragraph(text, indent=f"   {label:<11}", hanging=" " * 14)
    screen.line()


def _capitalized(text: str) -> str:
    return text[0].upper() + text[1:]
