"""The one look of all charts. Its colours are Okabe and Ito's, and hold on a light or a dark page."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import cycle
from typing import Any, cast

import altair as alt

from appalens.questions.units import Unit
from appalens.report.charts.offline import self_contained

Chart = Any  # Altair's charts, layers and concatenations share no useful base

BLUE, ORANGE, GREEN, RED, PINK, SKY = "#1f80c0", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9"
GREY, PALE, INK = "#7d8590", "#a9b1bb", "#24292f"
WIDTH = 560

_PALETTE = (BLUE, ORANGE, GREEN, PINK, SKY, RED, GREY)
_MEANINGS = {
    **dict.fromkeys(("blocked", "denied", "failed", "no answer", "rejected", "stuck", "worse", "p99"), RED),
    **dict.fromkeys(("declined", "unanswered", "cancelled", "unresolved", "p95", "new"), ORANGE),
    **dict.fromkeys(("errors", "error", "refused"), PINK),
    **dict.fromkeys(("better", "executed", "answered", "completed", "passed", "ok", "resolved"), BLUE),
    **dict.fromkeys(("p50", "median"), BLUE),
    **dict.fromkeys(("allowed", "inconclusive", "unchanged", "not new", "within budget"), PALE),
    **dict.fromkeys(("denied, kind unknown", "unexplained"), ORANGE),
    "over budget": RED,
    **dict.fromkeys(("narrowing", "routine warnings", "moved"), SKY),
    **dict.fromkeys(("spawn", "subagent starts"), GREEN),
    "same": GREY,
}
_DURATION = " : ".join(
    [
        "datum.value == 0 ? '0'",
        "abs(datum.value) < 0.001 ? format(datum.value * 1e6, '.3~r') + ' µs'",
        "abs(datum.value) < 1 ? format(datum.value * 1e3, '.3~r') + ' ms'",
        "format(datum.value, ',.3~r') + ' s'",
    ]
)
_FONT = "-apple-system, 'Segoe UI', Roboto, 'Liberation Sans', system-ui, sans-serif"
_TEXT = {"labelColor": INK, "titleColor": INK, "labelFontSize": 12, "titleFontSize": 12}
CONFIG: dict[str, Any] = {
    "font": _FONT,
    "view": {"stroke": None, "continuousWidth": 300, "continuousHeight": 300},
    "axis": _TEXT | {"titleFontWeight": "normal", "gridColor": "#e6e9ed", "domain": False, "ticks": False},
    "axisX": {"labelPadding": 6, "titlePadding": 8, "labelOverlap": "greedy", "labelSeparation": 8},
    "axisY": {"labelPadding": 6, "titlePadding": 8},
    "legend": _TEXT | {"labelLimit": 280, "offset": 10, "columnPadding": 16},
    "text": {"color": INK, "fontSize": 12},
}


def themed(chart: Chart, note: str | None = None) -> Chart:
    """`chart` with `note` beneath it.

    Our look is set as Altair's theme, because charts with a `config` of their own cannot be combined.
    A theme that the user chose stays.
    """
    if alt.theme.active == "default":
        alt.theme.register("appalens", enable=True)(lambda: cast(alt.theme.ThemeConfig, {"config": CONFIG}))
    if note:
        look: dict[str, Any] = {"color": GREY, "fontSize": 12, "fontWeight": "normal"}
        chart = chart.properties(title=alt.Title(note, anchor="start", orient="bottom", **look))
    return self_contained(chart)


def colors(series: Iterable[str], *, legend: bool = False) -> Any:
    """A colour for each of `series`, and a legend if there are several. An outcome has a fixed colour."""
    names = list(dict.fromkeys(series))
    fixed = {_MEANINGS[name]: name for name in reversed(names) if name in _MEANINGS}
    given = {name: color for color, name in fixed.items()}
    spare = cycle([color for color in _PALETTE if color not in fixed] or _PALETTE)
    scale = alt.Scale(domain=names, range=[given.get(name) or next(spare) for name in names])
    key = alt.Legend(orient="bottom", title=None) if legend or len(names) > 1 else None
    return alt.Color("series:N", scale=scale, legend=key)


def measure(unit: Unit, values: Sequence[float], *, log: bool = False) -> dict[str, Any]:
    """The `axis` and `scale` for `values`."""
    if unit is Unit.SECONDS and log:
        low, high = min(values, default=0.001) / 1.5, max(values, default=1) * 1.5
        ticks = [step * 10.0**power for power in range(-9, 7) for step in _steps_per_decade(high / low)]
        axis = alt.Axis(labelExpr=_DURATION, values=[tick for tick in ticks if low <= tick <= high])
        return {"axis": axis, "scale": alt.Scale(type="log", domain=[low, high], nice=False)}
    if unit is Unit.SECONDS:
        return {"axis": alt.Axis(labelExpr=_DURATION, tickCount=5)}
    if unit is Unit.SHARE:
        return {"axis": alt.Axis(format="~%", tickCount=5)}
    if all(isinstance(value, int) for value in values):
        return {"axis": alt.Axis(format=",d", tickCount=min(5, int(max(map(abs, values), default=1)) or 1))}
    return {"axis": alt.Axis(tickCount=5)}


def _steps_per_decade(ratio: float) -> tuple[int, ...]:
    """The wider a logarithmic axis, the fewer ticks between its powers of ten."""
    if ratio > 300:
        return (1,)
    if ratio > 12:
        return (1, 3)
    return (1, 2, 5)


def names_above(*, ruled: bool = False) -> Any:
    """Rows with their name above them, so that a long name has the whole width, even on a phone."""
    axis = alt.Axis(
        labelAlign="left",
        labelBaseline="bottom",
        labelPadding=0,
        labelOffset=-7 if ruled else -9,
        grid=ruled,
        labelLimit=alt.ExprRef("width"),
    )
    return alt.Y("label:N", sort=None, title=None, axis=axis)
