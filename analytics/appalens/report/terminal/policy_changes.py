"""Drafts, and the outcome of a combined change, as paragraphs."""

from collections.abc import Iterable

from appalens.english import counted
from appalens.report.policy import drafts
from appalens.report.terminal.screen import Screen
from appalens.table import Table


def proposals(screen: Screen, rows: Table) -> None:
    for row in screen.first_rows(rows).iter_rows(named=True):
        amount = f"checks: {row['checks']:,}, conversations: {row['conversations']:,}"
        if row["rank"] is None:
            tool = row["tool"] or "Any tool"
            screen.paragraph(f"{tool}: {row['problem']} ({amount}): {row['change']}.", hanging="  ")
            continue
        if row["option"] == 0:
            amount += f", stuck: {row['stuck_conversations']:,}"
            screen.paragraph(f"{row['rank']}. {row['tool']}: {row['problem']} ({amount})")
            screen.paragraph(row["evidence"], indent="   ")
            screen.paragraph(f"No change. {row['caution']}", indent="   0) ", hanging=" " * 6)
        else:
            screen.paragraph(drafts.title(row), indent=f"   {row['option']}) ", hanging=" " * 6)
            _details(screen, drafts.details({**row, "evidence": None}), indent=6)
        is_last_option = row["option"] == rows.filter(rank=row["rank"]).height - 1
        if is_last_option:
            screen.line()


def tightenings(screen: Screen, rows: Table) -> None:
    for number, row in enumerate(screen.first_rows(rows).iter_rows(named=True), 1):
        screen.paragraph(f"{number}. {drafts.title(row)}", hanging="   ")
        _details(screen, drafts.details(row))
        screen.line()


def outcomes(screen: Screen, rows: Table) -> None:
    for row in screen.first_rows(rows).iter_rows(named=True):
        is_fixed = row["status"] == "fixed"
        gaps = f" ({' + '.join(row['gaps'])})" if row["gaps"] else ""
        status = row["status"].replace("_", " ").capitalize()
        screen.paragraph(f"{status}: {row['finding'] or row['id']}{gaps}", hanging="   ")
        lines = [("Edit", row["change"])] if row["change"] else []
        if is_fixed and row["conversations"]:
            helped = f"{row['helped_conversations']:,} of {counted(row['conversations'], 'conversation')}"
            lines.append(("Helps", helped))
        lines += drafts.details({**row, "id": None})
        lines += [("Not taken" if is_fixed else "Why not", each) for each in row["passed_over"]]
        _details(screen, lines)
        screen.line()


def _details(screen: Screen, details: Iterable[tuple[str, str]], indent: int = 3) -> None:
    for label, text in details:
        screen.paragraph(text, indent=f"{' ' * indent}{label:<11}", hanging=" " * (indent + 11))
