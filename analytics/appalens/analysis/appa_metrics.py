"""OpenAPPA's own instruments. They stand in where there are no checks, and show how much was lost."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import polars as pl

from appalens.analysis.grouping import Grouping, shaped_like
from appalens.analysis.scope import Scope
from appalens.analysis.streams import (
    QUANTILES,
    SHARED_SERIES,
    Stream,
    grouped,
    key_type,
    one_source,
    quantiles,
    read_streams,
)
from appalens.store.database import Database
from appalens.table import Table

DECISIONS = "appa.policy.decisions"
CHECK_DURATION = "appa.policy.check.duration"
FAILURES = "appa.runtime.failures"
REMEDIES = "appa.remedy.attempts"
EXTERNALS = "appa.external.calls"


def stand_in(
    db: Database,
    scope: Scope,
    grouping: Grouping,
    empty: pl.DataFrame,
    totals: Table,
    caveat: str,
    **figures: pl.Expr,
) -> Table | None:
    """`totals`, with `figures` worked out from them, in place of an answer that is `empty` for want of spans
    and logs. None if the metrics counted nothing either."""
    if not scope.abilities.has_decision_metrics:
        return None
    source = pl.lit("metrics").alias("source")
    unknown = grouping.or_zeros(empty).with_columns(source)
    if (scope.tool is not None or scope.policies is not None) and db.holds("metrics/are_alone"):
        return Table.of(unknown, "There are only metrics, which name no tool or policy.")
    if SHARED_SERIES in totals.notes:
        return Table.of(unknown, *totals.notes)
    if not totals.select(pl.selectors.integer()).sum_horizontal().sum():
        return None
    if lacking := [name for name in grouping.chosen if name not in totals.columns]:
        return Table.of(empty, f"There are only metrics, which cannot be split by {' or '.join(lacking)}.")
    return Table.of(shaped_like(empty, totals.with_columns(source, **figures)), caveat, *totals.notes)


def check_totals(db: Database, scope: Scope, *, by: Sequence[str] = ()) -> Table:
    """`checks allowed denied errors`, in one row or by time and resource. No row where metrics hold no check.

    Metrics carry no tool or policy, so a filter on either leaves no row.
    """
    names = (DECISIONS, CHECK_DURATION, FAILURES)
    streams, notes = one_source(read_streams(db, scope, names, by=by))
    held = {stream.name for stream in streams}
    decisions = DECISIONS if DECISIONS in held else CHECK_DURATION
    errors_known = bool(held & {CHECK_DURATION, FAILURES})
    rows = []
    for key, group in _groups(streams if decisions in held else [], by).items():
        allowed, denied = (_count(group, decisions, outcome=outcome) for outcome in ("allowed", "denied"))
        if CHECK_DURATION in held:
            errors = _count(group, CHECK_DURATION, outcome="error")
        else:
            errors = _count(group, FAILURES, component="policy_check")
        checks = allowed + denied + errors
        if checks or not by:
            rows.append((*key, checks, allowed, denied, errors if errors_known else None))
    if rows and not errors_known:
        notes.append(f"Errors are unknown without {CHECK_DURATION}, so checks counts decisions only.")
    return _table(rows, by, dict.fromkeys(["checks", "allowed", "denied", "errors"], pl.Int64), notes)


def check_latency(db: Database, scope: Scope, *, by: Sequence[str] = ()) -> Table:
    """`checks`, and `p50_s p95_s p99_s` each with its bucket, such as `p95_low_s p95_high_s`."""
    streams, notes = one_source(read_streams(db, scope, [CHECK_DURATION], by=by))
    rows = []
    for key, group in _groups(streams, by).items():
        if (checks := _count(group, CHECK_DURATION)) or not by:
            found, caveats = quantiles(group)
            rows.append((*key, checks, *(figure for name in QUANTILES for figure in found[name])))
            notes += caveats
    figures = {f"{name}{part}_s": pl.Float64 for name in QUANTILES for part in ("", "_low", "_high")}
    return _table(rows, by, {"checks": pl.Int64, **figures}, notes)


def counter_totals(db: Database, scope: Scope, name: str, *, by: Sequence[str] = ()) -> Table:
    """The `total` of a counter such as REMEDIES, by any of its attributes, time and resource."""
    streams, notes = one_source(read_streams(db, scope, [name], by=by))
    rows = [(*key, _count(group, name)) for key, group in _groups(streams, by).items()]
    return _table(rows, by, {"total": pl.Int64}, notes)


def _groups(streams: Iterable[Stream], by: Sequence[str]) -> dict[tuple[Any, ...], list[Stream]]:
    return grouped(streams, lambda s: tuple(s.key(key) for key in by))


def _count(streams: Iterable[Stream], name: str, **labels: str) -> int:
    chosen = (s for s in streams if s.name == name and labels.items() <= s.attributes.items())
    return round(sum(stream.amount for stream in chosen if not stream.is_level))


def _table(rows: list[Any], by: Sequence[str], figures: dict[str, Any], notes: list[str]) -> Table:
    schema = {key: key_type(key) for key in by} | figures
    frame = pl.DataFrame(rows, schema, orient="row")
    return Table.of(frame.sort(by, nulls_last=True) if by else frame, *notes)
