"""Rows as the records that a chart holds. Values from telemetry are only ever data, never part of a spec."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from decimal import Decimal
from os.path import commonprefix
from typing import Any

import altair as alt
import polars as pl

from appalens.report.charts.theme import GREY, WIDTH, Chart, themed
from appalens.report.direction import isolated
from appalens.report.escape import for_terminal
from appalens.report.labels import COLUMNS_WITH_REASONS, clipped, heading, reasons_in_words
from appalens.report.values import formatter, short_policy

Row = dict[str, Any]

_MOST_TIPS = 10
NOTHING_TO_DRAW = "Nothing to draw"
LONGEST_LABEL = 84  # characters that fit above a row


class Points:
    """Collects records, each with a tooltip that shows `tips` of the row that it came from."""

    def __init__(self, *tips: str) -> None:
        self.tips = list(dict.fromkeys(tips))[:_MOST_TIPS]
        self.records: list[Row] = []

    def add(self, row: Row, **fields: Any) -> None:
        shown = {f"tip{n}": text_of(row, [name], 300) for n, name in enumerate(self.tips)}
        self.records.append(fields | shown)

    def values(self, *fields: str) -> list[Any]:
        return [record[field] for record in self.records for field in fields if record[field] is not None]

    def rows(self, height: int) -> Chart:
        """A chart with `height` for each label."""
        return self.chart(height * len(set(self.values("label"))))

    def chart(self, height: int) -> Chart:
        # The space keeps a column called "image" or "title" from meaning something to the tooltip.
        titles = [f"{heading(name)} " for name in self.tips]
        tips = [alt.Tooltip(f"tip{n}:N", title=title) for n, title in enumerate(titles)]
        return chart_of(self.records).properties(width=WIDTH, height=height).encode(tooltip=tips)


def chart_of(records: list[Row]) -> Chart:
    return alt.Chart({"values": records})


def nothing() -> Chart:
    mark = chart_of([{"text": NOTHING_TO_DRAW}]).mark_text(color=GREY).encode(text="text:N")
    return themed(mark.properties(width=WIDTH, height=40, description=NOTHING_TO_DRAW))


def amount(value: Any) -> float | None:
    """`value` if it has a place on an axis."""
    value = float(value) if isinstance(value, Decimal) else value
    return value if value is not None and math.isfinite(value) else None


def text_of(row: Row, columns: Sequence[str], length: int = 110) -> str:
    return isolated(clipped(_whole_text(row, columns), length))


def _whole_text(row: Row, columns: Sequence[str]) -> str:
    known = [name for name in columns if row[name] is not None or len(columns) == 1]
    shown = {name: formatter(name)(row[name]) for name in known}
    parts = [reasons_in_words(text) if name in COLUMNS_WITH_REASONS else text for name, text in shown.items()]
    return for_terminal(short_policy(" · ".join(filter(None, parts)))) or "–"


def names_of(rows: Iterable[Row], keys: Sequence[str], length: int = LONGEST_LABEL) -> list[str]:
    """The name of each row, within `length` characters."""
    names = [_whole_text(row, keys) for row in rows]
    short = _shortened(names, length)
    return [isolated(short[name]) for name in names]


def labels_of(rows: Iterable[Row], keys: Sequence[str], length: int = LONGEST_LABEL) -> list[str]:
    """A label for each row. Rows that would share one, and so be drawn as one, are numbered."""
    seen = Counter[str]()
    labels = []
    for name in names_of(rows, keys, length):
        seen[name] += 1
        labels.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return labels


def first(rows: pl.DataFrame, most: int, noun: str = "rows") -> tuple[list[Row], str | None]:
    """At most `most` rows, and a note if there were more."""
    note = f"The first {most:,} of {rows.height:,} {noun}" if rows.height > most else None
    return rows.head(most).to_dicts(), note


def present(rows: pl.DataFrame, columns: Iterable[str]) -> list[str]:
    """Those of `columns` that hold something other than 0."""
    return [name for name in columns if name in rows.columns and (rows[name] != 0).any()]


def _shortened(names: Iterable[str], length: int) -> dict[str, str]:
    """Each name within `length` characters, keeping the part in which it differs from the others."""
    alike: dict[str, list[str]] = defaultdict(list)
    for name in dict.fromkeys(names):
        alike[clipped(name, length)].append(name)
    short = {}
    for usual, group in alike.items():
        for name in group:
            partings = [len(commonprefix([name, other])) for other in group if other != name]  # noqa: RUF071
            short[name] = _around(name, max(partings), length) if partings and len(name) > length else usual
    return short


def _around(name: str, position: int, length: int) -> str:
    """The beginning and the end of `name`, and what lies around `position`."""
    edge = length // 4
    middle = length - 2 * edge - 2
    start = max(edge, min(position - middle // 2, len(name) - edge - middle))
    return f"{name[:edge]}…{name[start : start + middle]}…{name[-edge:]}"
