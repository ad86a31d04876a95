"""The totals of any instrument."""

from __future__ import annotations

import json
import math
from collections.abc import Sequence
from datetime import datetime
from typing import Any

import polars as pl

from appalens.analysis.grouping import By, Grouping
from appalens.analysis.scope import Scope
from appalens.analysis.streams import (
    QUANTILES,
    Stream,
    grouped,
    key_type,
    one_source,
    quantiles,
    read_streams,
)
from appalens.errors import UsageError
from appalens.questions.store import METRICS
from appalens.store.database import Database
from appalens.table import Table

_FIGURES: dict[str, Any] = {
    **dict.fromkeys(["type", "unit"], pl.String),
    **dict.fromkeys(["total", "total_in_files", "last", "sum", "mean"], pl.Float64),
    **{name + part: pl.Float64 for name in QUANTILES for part in ("", "_low", "_high")},
    "points": pl.Int64,
    **dict.fromkeys(["first_time", "last_time"], pl.Datetime("us")),
    "source": pl.String,
}


def metrics(db: Database, scope: Scope, name: str | None = None, *, by: By = None) -> Table:
    """One row per instrument and set of attributes; `by` is "name" to merge those, or splits them further.

    `total` is a counter's rise or a distribution's number of observations since each process started,
    and `total_in_files` leaves out what it had reached at its first export in the files. Gauges and
    up-down counters have `last` instead.
    """
    chosen = Grouping.for_question(METRICS, by).chosen
    splits = [dimension for dimension in chosen if dimension != "name"]
    keys = splits if "name" in chosen else ["attributes", *splits]
    if name is not None and (name,) not in db.rows("metrics/names"):
        raise UsageError(f"no instrument is named {name!r}; `appalens metrics --by name` lists them")
    rows, notes = [], []
    streams = read_streams(db, scope, None if name is None else [name], by=splits)
    for copies in grouped(streams, lambda stream: stream.name).values():
        kept, caveats = one_source(copies)
        notes += caveats
        for group in grouped(kept, lambda s: (s.type, s.unit, s.is_level, *_key(s, keys).values())).values():
            figures, caveats = _level(group) if group[0].is_level else _totals(group)
            rows.append(_key(group[0], keys) | _described(group) | figures)
            notes += caveats
    if not rows:
        notes.append("No metric point with a value matches.")
    frame = pl.DataFrame(rows, {"name": pl.String, **{key: key_type(key) for key in keys}, **_FIGURES})
    return Table.of(frame.sort("name", *keys, "type", "unit", "total", nulls_last=True), *notes)


def _key(stream: Stream, keys: Sequence[str]) -> dict[str, Any]:
    attributes = ", ".join(
        f"{key}={_quoted(value or '')}" for key, value in sorted(stream.attributes.items())
    )
    return {key: attributes if key == "attributes" else stream.key(key) for key in keys}


def _quoted(value: str) -> str:
    """In quotes if it could pass for several attributes, so that different sets never merge."""
    return json.dumps(value, ensure_ascii=False) if set(value) & set(',="') else value


def _described(group: Sequence[Stream]) -> dict[str, Any]:
    return {
        **{key: getattr(group[0], key) for key in ("name", "type", "unit", "source")},
        "points": sum(stream.points for stream in group),
        "first_time": min(filter(None, (stream.first_time for stream in group)), default=None),
        "last_time": max(filter(None, (stream.last_time for stream in group)), default=None),
    }


def _level(group: Sequence[Stream]) -> tuple[dict[str, Any], list[str]]:
    if any(stream.attributes != group[0].attributes for stream in group):
        return {}, ["Levels with different attributes cannot be merged, so they have no last value."]
    latest = max(group, key=lambda stream: (stream.last_time or datetime.min, stream.latest["amount"]))
    several = (
        ["Where several resources report a level, last is the latest of them."] if len(group) > 1 else []
    )
    return {"last": latest.latest["amount"]}, several


def _totals(group: Sequence[Stream]) -> tuple[dict[str, Any], list[str]]:
    total = math.fsum(stream.amount for stream in group)
    figures: dict[str, Any] = {"total": total, "total_in_files": total - math.fsum(s.opening for s in group)}
    if group[0].type == "sum":
        return figures, []
    if all(stream.sum is not None for stream in group):
        figures["sum"] = math.fsum(stream.sum or 0 for stream in group)
        figures["mean"] = figures["sum"] / total if total else None
    if group[0].type != "summary":
        found, notes = quantiles(group)
        for name, (value, low, high) in found.items():
            figures |= {name: value, f"{name}_low": low, f"{name}_high": high}
        return figures, notes
    if len(group) == 1 and group[0].starts == 1:
        latest = group[0].latest
        reported = dict(zip(latest["quantiles"] or (), latest["quantile_values"] or (), strict=False))
        figures |= {
            name: reported[q] for name, q in QUANTILES.items() if math.isfinite(reported.get(q, math.nan))
        }
    return figures, [
        "A summary's quantiles are those of its last point; several processes' cannot be merged."
    ]
