"""The answer to a question, as a table of the review."""

from __future__ import annotations

from collections.abc import Callable

from appalens.analysis.scope import Scope
from appalens.report.review.facts import Facts
from appalens.report.review.model import Draw, Exhibit
from appalens.table import Table

_COMMANDS = {"remedy_funnel": "remedies --funnel"}  # the others have their questions' names


def view(
    facts: Facts,
    question: Callable[..., Table],
    by: str | None,
    title: str,
    columns: str,
    *,
    scope: Scope | None = None,
    largest: str | None = None,
    chart: Draw | bool = True,
) -> Exhibit:
    """`largest` is a column to sort the table by. The chart is by default that of `Result.chart`."""
    id = name = question.__name__
    command, options = _COMMANDS.get(name, name), {}
    if by:
        id, command, options = f"{name}_by_{by.replace(',', '_and_')}", f"{command} --by {by}", {"by": by}
    rows = facts.ask(question, scope, **options)
    draw = (lambda charts: charts.chart_for(name, rows)) if chart is True else chart or None
    command = facts.command(f"{command} --wide", scope or facts.scope)
    shown = rows.sort(largest, descending=True, nulls_last=True, maintain_order=True) if largest else rows
    return Exhibit.of(id, title, shown, columns, command, draw, notes=rows.notes)
