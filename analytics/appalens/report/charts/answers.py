"""Draws the chart that a question declares, whatever its answer was split by."""

from __future__ import annotations

import polars as pl

from appalens.errors import UsageError
from appalens.questions import catalog
from appalens.questions.question import Bars, Counts, Drawn, Question
from appalens.report.charts import drawings
from appalens.report.charts.points import nothing
from appalens.report.charts.rows import bars
from appalens.report.charts.theme import Chart
from appalens.report.labels import heading
from appalens.table import Table


def chart_for(name: str, rows: pl.DataFrame) -> Chart:
    """An Altair chart of what the method `name` of `Lens` returned."""
    question = rows.declaration if isinstance(rows, Table) and rows.declaration else catalog.find(name)
    if question is None or question.chart is None:
        raise UsageError(f"the result of {name or 'this call'} has no chart; read it as a table")
    if rows.is_empty():
        return nothing()
    try:
        return _draw(question, question.chart, pl.DataFrame(rows.get_columns()))
    except pl.exceptions.ColumnNotFoundError as error:
        missing = str(error).splitlines()[0]
        raise UsageError(f"the chart of {name} needs all the result's columns ({missing})") from None


def _draw(question: Question, chart: Bars | Counts | Drawn, rows: pl.DataFrame) -> Chart:
    keys = question.keys_in(rows.columns)
    match chart:
        case Bars():
            return bars(
                rows, chart.names or keys, chart.parts, chart.axis, color_by=chart.color_by, question=question
            )
        case Counts():
            return drawings.counts(
                rows,
                keys,
                total=chart.total,
                parts=chart.parts,
                unit=heading(chart.total, question),
                question=question,
            )
        case Drawn():
            drawn: Chart = getattr(drawings, chart.function)(rows, keys)
            return drawn
