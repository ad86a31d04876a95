"""How long checks took, and how much of that was spent waiting for externals."""

from __future__ import annotations

from collections.abc import Iterator

import polars as pl

from appalens.analysis.appa_metrics import check_latency, stand_in
from appalens.analysis.grouping import By, Grouping
from appalens.analysis.log_only import NO_TIMES, log_only
from appalens.analysis.sampling import sample_of
from appalens.analysis.scope import Scope
from appalens.errors import UsageError
from appalens.notes import nothing_matches
from appalens.questions.appa import LATENCY
from appalens.questions.metric import Needs
from appalens.questions.units import Unit, unit_of
from appalens.store.database import Database
from appalens.table import Table

_BUCKETS = [f"{name}_{end}_s" for name in ("p50", "p95", "p99") for end in ("low", "high")]
_ONLY_METRICS = (
    "There are only metrics, so these are estimates: the true value lies between its bucket's bounds."
)


def latency(db: Database, scope: Scope, *, by: By = None) -> Table:
    """Exact quantiles, in one row or split as `by` says.

    With metrics alone they are estimates, and `p95_low_s` and `p95_high_s` bound the bucket.
    """
    grouping = Grouping.for_question(LATENCY, by)
    rows = grouping.rows(db, "latency/quantiles", scope, "p95_s").with_columns(
        *(pl.lit(None, pl.Float64).alias(name) for name in _BUCKETS), source=pl.lit("checks")
    )
    if rows.height:
        times = {Needs.OUTCOMES: [name for name in rows.columns if unit_of(name) is Unit.SECONDS]}
        by_policy = scope.policies is not None or "policy" in grouping.chosen
        found = Table.of(rows, *_caveats(db, rows, scope, grouping))
        return sample_of(db, scope).restrict(found, times, by_policy=by_policy)
    estimates = check_latency(db, scope, by=grouping.of_metrics("outcome"))
    from_metrics = stand_in(db, scope, grouping, rows, estimates, _ONLY_METRICS, timed=pl.col("checks"))
    if from_metrics is not None:
        return from_metrics
    zeros = grouping.or_zeros(rows, "checks", "conversations", "timed")
    return Table.of(zeros.with_columns(source=pl.lit("checks")), nothing_matches("checks"))


def slowest_checks(db: Database, scope: Scope, *, count: int = 10) -> Table:
    """The `count` checks that took longest."""
    if not 0 < count < 2**31:
        raise UsageError(f"cannot list {count} checks; give a count from 1 to {2**31 - 1}")
    rows = db.query("latency/slowest", scope=scope.value, producer=scope.producer, count=count)
    if scope.abilities.latency_note:
        return Table.of(rows, scope.abilities.latency_note)
    if rows.is_empty():
        return Table.of(rows, nothing_matches("checks"))
    return Table.of(rows)


def latency_distribution(db: Database, scope: Scope) -> Table:
    """The checks in each band of time."""
    rows = db.query("latency/distribution", scope=scope.value, producer=scope.producer)
    if scope.abilities.latency_note:
        return Table.of(rows, scope.abilities.latency_note)
    if rows.is_empty():
        return Table.of(rows, nothing_matches("timed checks"))
    by_policy = scope.policies is not None
    return sample_of(db, scope).restrict(Table.of(rows), {}, by_policy=by_policy)


def _caveats(db: Database, rows: pl.DataFrame, scope: Scope, grouping: Grouping) -> Iterator[str]:
    if rows["timed"].sum() < rows["checks"].sum() and log_only(db, scope).log_only:
        yield NO_TIMES
    elif scope.abilities.latency_note:
        yield scope.abilities.latency_note
    elif rows["external_checks"].has_nulls():
        yield "Own and external time are unknown without spans."
    if scope.abilities.times_decisions and (untimed := int((rows["checks"] - rows["timed"]).sum())):
        yield f"Checks with no recorded duration, which the quantiles leave out: {untimed:,}."
    if scope.abilities.has_policies and "policy" in grouping.chosen:
        yield "Checks slow down with depth, which flatters a new policy. `compare` adjusts for that."
    if "depth_band" in grouping.chosen:
        yield "A band runs from its depth up to twice that depth."
