"""Charts with one row for each tool, metric or other name."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product
from typing import Any

import altair as alt
import polars as pl

from appalens.questions.units import Unit, unit_of
from appalens.report.charts.points import (
    Points,
    amount,
    chart_of,
    first,
    labels_of,
    names_of,
    nothing,
    present,
    text_of,
)
from appalens.report.charts.theme import GREY, RED, Chart, colors, measure, names_above, themed
from appalens.report.comparison import Axis, judged, readable
from appalens.report.labels import METRICS, heading
from appalens.report.values import formatter, number

MOST_ROWS = 10
_ROW = 40
_LONGEST_TOOL = 36  # leaves room in a label for the metric, its figures and its verdict
_INTERVAL = ("change", "low", "high")


def bars(
    rows: pl.DataFrame, keys: Sequence[str], parts: Sequence[str], unit: str, *, color_by: str | None = None
) -> Chart:
    """A bar for each row, made of its `parts`. `unit` names the axis."""
    legend = len(parts) > 1 or color_by is not None
    parts = present(rows, parts) or [name for name in parts[:1] if rows[name].count()]
    shown, note = first(rows, MOST_ROWS)
    points, totals = Points(*keys, *parts, *present(rows, ["conversations"])), []
    for row, label in zip(shown, labels_of(shown, keys), strict=True):
        end: float = 0
        for part in parts:
            if (value := amount(row[part])) is not None:
                series = text_of(row, [color_by]) if color_by else heading(part)
                points.add(row, label=label, series=series, start=end, end=(end := end + value))
        if points.records and points.records[-1]["label"] == label:
            totals.append({"label": label, "end": end, "text": formatter(parts[0])(end)})
    if not any(total["end"] for total in totals):
        return nothing()
    x = alt.X("end:Q", title=unit, **measure(unit_of(parts[0]), points.values("end")))
    drawn = points.rows(_ROW).mark_bar(size=14)
    drawn = drawn.encode(x, names_above(), colors(points.values("series"), legend=legend), x2="start:Q")
    figures = chart_of(totals).mark_text(align="left", dx=5).encode(x, names_above(), text="text:N")
    return themed(drawn + figures, note)


def steps(row: dict[str, int | None], unit: str) -> Chart:
    """A bar for each count of one row."""
    known = [(heading(name), count) for name, count in row.items() if count is not None]
    return bars(
        pl.DataFrame(known, {"what": pl.String, unit: pl.Int64}, orient="row"), ["what"], [unit], unit
    )


def quantiles(rows: pl.DataFrame, keys: Sequence[str], columns: Sequence[str], unit: str) -> Chart:
    """A dot for each of some durations of each row, on a logarithmic axis."""
    columns = present(rows, columns)
    shown, note = first(rows, MOST_ROWS)
    points = Points(*keys, *columns, *present(rows, ["checks", "calls", "conversations"]))
    for row, label in zip(shown, labels_of(shown, keys) if keys else ["all"] * len(shown), strict=True):
        for name in columns:
            if (amount(row[name]) or 0) > 0:
                points.add(row, label=label, series=heading(name), value=row[name])
    if not points.records:
        return nothing()
    x = alt.X(
        "value:Q", title=f"{unit} (log scale)", **measure(Unit.SECONDS, points.values("value"), log=True)
    )
    base = points.rows(_ROW).encode(x, names_above(ruled=True))
    line = base.mark_line(color=GREY, strokeWidth=1.5, opacity=0.6).encode(detail="label:N")
    dots = base.mark_circle(size=110, opacity=1).encode(colors(map(heading, columns)))
    return themed(line + dots, note)


def grid(rows: pl.DataFrame, keys: Sequence[str], across: str, value: str, unit: str) -> Chart:
    """A cell for each name and each value of `across`, darker where `value` is larger."""
    names, note = first(rows.select(keys).unique(maintain_order=True), MOST_ROWS)
    points = Points(*keys, across, value, *present(rows, ["conversations", "stuck_conversations"]))
    for name, label in zip(names, labels_of(names, keys), strict=True):
        own = rows.filter(pl.col(key).eq_missing(name[key]) for key in keys).drop_nulls(value)
        for row in own.head(MOST_ROWS).to_dicts():
            points.add(
                row, label=label, column=text_of(row, [across]), value=row[value], text=number(row[value])
            )
    if not points.records:
        return nothing()
    every = product(*(dict.fromkeys(points.values(field)) for field in ("label", "column")))
    blanks = chart_of([{"label": label, "column": column} for label, column in every])
    axis = alt.Axis(orient="top", labelAngle=0, labelOverlap=False, labelPadding=10, labelFontWeight="bold")
    place = (alt.X("column:N", title=unit, axis=axis), names_above())
    base = points.rows(_ROW + 4).encode(*place)
    cell: dict[str, Any] = {"height": 17, "width": {"band": 0.97}, "cornerRadius": 3}
    shade = alt.Opacity("value:Q", scale=alt.Scale(type="sqrt", range=[0.15, 0.75], zero=True), legend=None)
    cells = blanks.mark_bar(color=GREY, opacity=0.1, **cell).encode(*place)
    cells += base.mark_bar(color=RED, **cell).encode(opacity=shade)
    return themed(cells + base.mark_text().encode(text="text:N"), note)


def changes(rows: pl.DataFrame) -> Chart:
    """Rows of `compare` that share an `Axis`: each change with its interval, and its verdict in words."""
    rows = rows.drop_nulls("change")
    shown, note = first(rows, len(METRICS))
    if not shown:
        return nothing()
    axis = Axis.of(shown[0]["metric"])
    points = Points("metric", "before", "after", "change", "interval", "verdict")
    texts = readable(rows.head(len(shown))).to_dicts()
    for row, text, tool in zip(shown, texts, names_of(shown, ["tool"], _LONGEST_TOOL), strict=True):
        name = METRICS.get(row["metric"], row["metric"])
        if row["tool"] is not None:
            name = f"{tool} · {name}"
        points.add(
            text,
            label=f"{name}: {text['before']} → {text['after']}, {row['verdict']}",
            series=judged(row),
            **{key: axis.place(row[key], row["before"]) for key in _INTERVAL},
        )
    scaled = measure(Unit.SECONDS if axis is Axis.TIME else Unit.PLAIN, points.values(*_INTERVAL))
    order = [each for each in ("worse", "better", "same", "inconclusive") if each in points.values("series")]
    base = points.rows(_ROW).encode(names_above(ruled=True), colors([*order, *points.values("series")]))
    x, low = (
        alt.X(f"{end}:Q", title=f"{axis.value}, with its 95% interval", **scaled) for end in ("change", "low")
    )
    zero = chart_of([{"change": 0}]).mark_rule(color=GREY, strokeDash=[3, 3]).encode(x)
    spans = base.mark_rule(strokeWidth=3, strokeCap="round").encode(low, x2="high:Q")
    dots = base.mark_circle(size=100, opacity=1).encode(x)
    return themed(zero + spans + dots if points.values("low") else zero + dots, note)
