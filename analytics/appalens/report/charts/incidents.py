"""An incident among the hours around it."""

from __future__ import annotations

from datetime import UTC, datetime

import altair as alt
import polars as pl

from appalens.questions.departures import SIGNAL_UNITS
from appalens.questions.question import Question
from appalens.report.charts.points import Points, chart_of, nothing
from appalens.report.charts.theme import BLUE, GREY, Chart, measure, themed
from appalens.report.labels import heading

_HOUR_MS = 3_600_000
_HEIGHT = 170
_SIGNALS = Question(name="signals", figures=SIGNAL_UNITS)


def incident(hours: pl.DataFrame, metric: str, start: datetime, end: datetime) -> Chart:
    """A dot for each of `hour value conversations`, over a band from `start` to `end`."""
    points = Points("hour", metric, "conversations", question=_SIGNALS)
    for row in hours.rename({"value": metric}).to_dicts():
        points.add(row, place=_ms(row["hour"]) + _HOUR_MS // 2, value=row[metric])
    if not points.records:
        return nothing()
    axis = alt.Axis(format="%-d %b %H:%M", tickCount=6, grid=False)
    x = alt.X("place:T", title="time (UTC)", scale=alt.Scale(type="utc"), axis=axis)
    y = alt.Y(
        "value:Q", title=heading(metric, _SIGNALS), **measure(SIGNAL_UNITS[metric], points.values("value"))
    )
    band = chart_of([{"place": _ms(start), "end": _ms(end)}]).mark_rect(color=GREY, opacity=0.25)
    dots = points.chart(_HEIGHT).mark_circle(color=BLUE, size=36, opacity=1)
    return themed(band.encode(x, x2="end:T") + dots.encode(x, y))


def _ms(moment: datetime) -> int:
    return int(moment.replace(tzinfo=UTC).timestamp() * 1000)
