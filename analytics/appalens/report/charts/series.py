"""Charts along time, depth or duration."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import UTC, date, datetime, time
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
    nothing,
    present,
    text_of,
)
from appalens.report.charts.theme import BLUE, GREY, Chart, colors, measure, names_above, themed
from appalens.report.labels import heading
from appalens.report.values import duration

_HOUR_MS = 3_600_000
_DAY_MS = 24 * _HOUR_MS
_MOST_DAYS, _MOST_LINES, _MOST_POLICIES, _MOST_POINTS = 120, 6, 4, 2000
_HEIGHT = 170


def daily(rows: pl.DataFrame, parts: Sequence[str], unit: str, policies: pl.DataFrame | None = None) -> Chart:
    """A column for each day, made of its `parts`, under a line for the time of each of `policies`."""
    rows = rows.drop_nulls("day").sort("day")
    legend = len(parts) > 1
    parts = present(rows, parts) or [name for name in parts[:1] if rows[name].count()]
    note = f"The last {_MOST_DAYS} of {rows.height:,} days" if rows.height > _MOST_DAYS else None
    points = Points("day", *parts, *present(rows, ["checks", "conversations"]))
    for row in rows.tail(_MOST_DAYS).to_dicts():
        start, top = _ms(row["day"]), 0
        for part in parts:
            if row[part] is not None:
                place = {"start": start + _DAY_MS // 10, "end": start + _DAY_MS * 9 // 10}
                points.add(row, **place, series=heading(part), bottom=top, top=(top := top + row[part]))
    if not points.records:
        return nothing()
    spans = _spans(policies, min(points.values("start")) if note else 0)
    x = _days("start", [*points.values("start"), *(span[end] for span in spans for end in ("start", "end"))])
    y = alt.Y("top:Q", title=unit, **measure(unit_of(parts[0]), points.values("top")))
    color = colors([heading(part) for part in parts], legend=legend)
    chart = points.chart(_HEIGHT).mark_rect().encode(x, y, color, x2="end:Q", y2="bottom:Q")
    for lane, span in enumerate(spans):
        base, height = chart_of([span]).encode(x, tooltip="tip:N"), -10 - 22 * lane
        chart += base.mark_rule(color=GREY, strokeWidth=3, strokeCap="round", y=height).encode(x2="end:Q")
        chart += base.mark_text(align=span["align"], baseline="bottom", y=height - 4, limit=160).encode(
            x=alt.X("anchor:Q"), text="label:N"
        )
    return themed(chart, note)


def _spans(policies: pl.DataFrame | None, earliest: int) -> list[dict[str, Any]]:
    """The newest policies, if there are several. A late one has its name at its end, where there is room."""
    if policies is None or policies.height < 2:
        return []
    spans = []
    for number, row in enumerate(policies.tail(_MOST_POLICIES).to_dicts()):
        start, end, name = (
            max(_ms(row["first_time"]), earliest),
            _ms(row["last_time"]),
            text_of(row, ["policy"]),
        )
        tip = f"{name}: {text_of(row, ['first_time'])} to {text_of(row, ['last_time'])}"
        side = {"align": "right", "anchor": end} if number else {"align": "left", "anchor": start}
        if start <= end:
            spans.append({"start": start, "end": end, "label": f"policy {name}", "tip": tip, **side})
    return spans


def lines(rows: pl.DataFrame, along: str, keys: Sequence[str], columns: Sequence[str], unit: str) -> Chart:
    """Lines along a day, a depth or another number: one for each of `columns`, or else for each name."""
    columns = present(rows, columns[-1:] if keys else columns) or columns[-1:]
    rows, note = rows.drop_nulls(along), None
    labels = {}
    if keys:
        names, note = first(rows.select(keys).unique(maintain_order=True), _MOST_LINES, "lines")
        labels = dict(zip((str(name) for name in names), labels_of(names, keys), strict=True))
    measured_in = unit_of(columns[0])
    log = measured_in is Unit.SECONDS
    points = Points(along, *keys, *columns, *present(rows, ["checks", "conversations"]))
    for row in rows.iter_rows(named=True):
        if keys and not (label := labels.get(str({key: row[key] for key in keys}))):
            continue
        if len(points.records) >= _MOST_POINTS:
            note = f"The first {len(points.records):,} points"
            break
        place = _ms(row[along]) if isinstance(row[along], date) else amount(row[along])
        for name in columns:
            if (value := amount(row[name])) is not None and (value > 0 or not log):
                points.add(row, place=place, series=label if keys else heading(name), value=value)
    if not points.records:
        return nothing()
    title = f"{unit} (log scale)" if log else unit
    y = alt.Y("value:Q", title=title, **measure(measured_in, points.values("value"), log=log))
    drawn = points.chart(_HEIGHT + 30).mark_line(point=len(points.records) <= 300, strokeWidth=2)
    return themed(drawn.encode(_along(rows[along], points), y, colors(points.values("series"))), note)


def _along(column: pl.Series, points: Points) -> Any:
    places = points.values("place")
    if column.dtype == pl.Date:
        return _days("place", places, middle=0)
    if column.dtype.is_temporal():
        return alt.X("place:T", title=f"{heading(column.name)} (UTC)", scale=alt.Scale(type="utc"))
    if column.name == "depth_band":
        axis = alt.Axis(values=sorted(set(places)), format=",d")
        scale = alt.Scale(type="log", base=2, nice=False, padding=10)
        return alt.X("place:Q", title="depth in the conversation (checks)", axis=axis, scale=scale)
    return alt.X(
        "place:Q",
        title=heading(column.name),
        scale=alt.Scale(zero=False),
        **measure(Unit.PLAIN, places),
    )


def histogram(bins: pl.DataFrame, marks: dict[str, float | None]) -> Chart:
    """`from_s to_s checks` on a logarithmic axis, with a labelled line at each of `marks`."""
    points = Points("from_s", "to_s", "checks")
    for row in bins.to_dicts():
        points.add(row, start=row["from_s"], end=row["to_s"], top=row["checks"], bottom=0)
    if not points.records:
        return nothing()
    low, high = bins["from_s"][0], bins["to_s"][-1]
    room = max(1, (100 * low / high) ** 0.5)  # two powers of ten at least, so one bin does not fill it
    x = alt.X(
        "start:Q",
        title="check time (log scale)",
        **measure(Unit.SECONDS, [low / room, high * room], log=True),
    )
    y = alt.Y("top:Q", title="checks", **measure(Unit.PLAIN, points.values("top")))
    chart = points.chart(_HEIGHT).mark_rect(color=BLUE).encode(x, y, x2="end:Q", y2="bottom:Q")
    turn = (low / room) ** 0.25 * (high * room) ** 0.75  # a label past here has no room on its right
    for lane, (name, value) in enumerate(marks.items()):
        if value:
            base = chart_of([{"start": value, "text": f"{name} {duration(value)}"}]).encode(x)
            top = -14 * (len(marks) - lane)
            chart += base.mark_rule(color=GREY, strokeDash=[3, 3], y=top, y2=_HEIGHT)
            side: Any = {"align": "right", "dx": -4} if value > turn else {"align": "left", "dx": 4}
            chart += base.mark_text(baseline="top", y=top, **side).encode(text="text:N")
    return themed(chart)


def events(rows: pl.DataFrame) -> Chart:
    """The events of one conversation: a row for each name, and a dot for each event."""
    shown, note = first(rows.drop_nulls("time"), _MOST_POINTS, "events")
    points = Points("time", "event", "name", "outcome", "duration_s", "detail")
    for row in shown:
        since = (row["time"] - shown[0]["time"]).total_seconds()
        points.add(row, label=text_of(row, ["event", "name"]), series=text_of(row, ["outcome"]), since=since)
    if not points.records:
        return nothing()
    x = alt.X("since:Q", title="time since the first event", **measure(Unit.SECONDS, []))
    dots = points.rows(34).mark_circle(size=80, opacity=0.9)
    return themed(dots.encode(x, names_above(ruled=True), colors(points.values("series"))), note)


def incident(hours: pl.DataFrame, metric: str, start: datetime, end: datetime) -> Chart:
    """An incident among the hours around it: a dot for each hour's value, and a band from start to end."""
    points = Points("hour", metric, "conversations")
    for row in hours.rename({"value": metric}).to_dicts():
        points.add(row, place=_ms(row["hour"]) + _HOUR_MS // 2, value=row[metric])
    if not points.records:
        return nothing()
    axis = alt.Axis(format="%-d %b %H:%M", tickCount=6, grid=False)
    x = alt.X("place:T", title="time (UTC)", scale=alt.Scale(type="utc"), axis=axis)
    y = alt.Y("value:Q", title=heading(metric), **measure(unit_of(metric), points.values("value")))
    band = chart_of([{"place": _ms(start), "end": _ms(end)}]).mark_rect(color=GREY, opacity=0.25)
    dots = points.chart(_HEIGHT).mark_circle(color=BLUE, size=36, opacity=1)
    return themed(band.encode(x, x2="end:T") + dots.encode(x, y))


def _days(field: str, moments: Sequence[int], middle: int = _DAY_MS // 2) -> Any:
    """An axis of whole days. It has at least five, so that a single day does not fill the chart."""
    first_day, last_day = min(moments) // _DAY_MS, max(moments) // _DAY_MS
    spare = max(0, 5 - (last_day - first_day)) // 2
    days = range(first_day - spare, last_day + spare + 1)
    ticks = [day * _DAY_MS + middle for day in days[:: -(-len(days) // 7)]]
    edges = [days[0] * _DAY_MS + middle - _DAY_MS // 2, days[-1] * _DAY_MS + middle + _DAY_MS // 2]
    axis = alt.Axis(values=ticks, labelExpr="utcFormat(datum.value, '%-d %b')", grid=False, labelFlush=False)
    scale = alt.Scale(domain=edges, nice=False, zero=False)
    return alt.X(f"{field}:Q", title="day (UTC)", axis=axis, scale=scale)


def _ms(moment: date) -> int:
    moment = moment if isinstance(moment, datetime) else datetime.combine(moment, time())
    return int(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() * 1000)
