"""Totals of metric streams, and how they may be merged."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from typing import Any, TypeVar

import polars as pl

from appalens.analysis.conditions import check_attribute
from appalens.analysis.scope import Scope
from appalens.analysis.stats.histograms import BucketQuantile, explicit_quantile, exponential_quantile
from appalens.errors import UsageError
from appalens.notes import Note
from appalens.questions.dimensions import PERIODS, is_resource_attribute
from appalens.store.database import Database

Key = TypeVar("Key", bound=Hashable)

SOURCES = ("otlp", "prometheus-json", "prometheus-text")  # the most faithful first
QUANTILES = {"p50": 0.5, "p95": 0.95, "p99": 0.99}
SHARED_SERIES = Note.warning(
    "Totals from metrics are unknown: several processes seem to share one series, which jumps between their "
    "counts. Give each process a service.instance.id, or load OTLP."
)


@dataclass(frozen=True)
class Stream:
    """One row of queries/metrics/streams.sql."""

    stream: str
    source: str
    period: datetime | None  # the start of its hour, day or week, if totals are split by one
    is_level: bool
    name: str
    type: str
    unit: str | None
    resource: dict[str, str | None]  # under the names that `by` takes
    attributes: dict[str, str]
    amount: float  # a counter's rise, or a distribution's observations
    opening: float  # the part of `amount` that was there at the first export in the files
    sum: float | None
    latest: dict[str, Any]
    points: int
    untimed_points: int
    starts: int
    first_time: datetime | None
    last_time: datetime | None
    zero_threshold: float
    start_unknown: bool
    temporality_unknown: bool
    buckets: list[dict[str, Any]]
    is_shared: bool  # several processes wrote to it, so its totals mean nothing

    def key(self, dimension: str) -> date | str | None:
        """Its value of a period, a resource attribute or one of its own attributes."""
        if dimension == "hour":
            return self.period
        if dimension in PERIODS:
            return None if self.period is None else self.period.date()
        if is_resource_attribute(dimension):
            return self.resource.get(dimension)
        return self.attributes.get(dimension)


def key_type(dimension: str) -> pl.DataType:
    """The type of what `Stream.key` gives."""
    if dimension == "hour":
        return pl.Datetime("us")
    return pl.Date() if dimension in PERIODS else pl.String()


def read_streams(
    db: Database, scope: Scope, names: Collection[str] | None = None, *, by: Sequence[str] = ()
) -> list[Stream]:
    """The streams of every source; pass those that make up one figure through `one_source`."""
    periods = [name for name in by if name in PERIODS]
    if len(periods) > 1:
        raise UsageError(f"metrics cannot be split by both {periods[0]} and {periods[1]}; give one of them")
    for name in filter(is_resource_attribute, by):
        check_attribute(db, name)
    listed = None if names is None else list(names)
    result = db.execute("metrics/streams", scope=scope.value, names=listed, period=next(iter(periods), None))
    columns = [column[0] for column in result.description]
    return [Stream(**dict(zip(columns, row, strict=True))) for row in result.fetchall()]


def one_source(streams: Sequence[Stream]) -> tuple[list[Stream], list[str]]:
    """The streams of the most faithful source, and the caveats that apply to their totals.

    None are given if one of them is shared, as the others alone would pass for the whole.
    """
    sources = sorted({stream.source for stream in streams}, key=SOURCES.index)
    kept = [stream for stream in streams if stream.source == sources[0]]
    if any(stream.is_shared for stream in kept):
        return [], [SHARED_SERIES]
    counted = [stream for stream in kept if not stream.is_level]
    caveats = []
    if len(sources) > 1:
        caveats.append(
            "Copies of an instrument from several sources are never added up: OTLP is used before Prometheus "
            "query results, and those before Prometheus text."
        )
    if any(stream.opening for stream in counted):
        caveats.append(
            "Metric totals run from the start of each process, so they include what a process had counted by "
            "its first export in the files. Unless it had just started, that part is in no period."
        )
    if any(stream.start_unknown for stream in counted):
        caveats.append("A first point whose start equals its time counts as 0, since its start is unknown.")
    if any(stream.temporality_unknown for stream in counted):
        caveats.append("Points of unknown temporality were read as cumulative.")
    if any(stream.untimed_points > 1 for stream in kept):
        caveats.append("Snapshots without a time cannot be ordered, so the largest stands for them all.")
    return kept, caveats


def grouped(streams: Iterable[Stream], key: Callable[[Stream], Key]) -> dict[Key, list[Stream]]:
    groups = defaultdict(list)
    for stream in streams:
        groups[key(stream)].append(stream)
    return dict(groups)


def quantiles(streams: Sequence[Stream]) -> tuple[dict[str, BucketQuantile], list[str]]:
    """p50, p95 and p99 of the merged histograms, and a caveat or the reason that they are unknown."""
    unknown = dict.fromkeys(QUANTILES, BucketQuantile())
    buckets = [bucket for stream in streams for bucket in stream.buckets]
    observed = sum(stream.amount for stream in streams)
    if not observed:
        return unknown, ["A histogram with no observations in the period has no quantiles."]
    if sum(bucket["n"] for bucket in buckets) != observed:
        return unknown, [
            "A histogram whose buckets are missing or do not add up to its count has no quantiles."
        ]
    layouts = {tuple(bucket["bounds"] or ()) for bucket in buckets}
    if len(layouts) > 1:
        return unknown, [
            "Histograms with different bucket bounds cannot be merged, so they have no quantiles."
        ]
    counts: dict[tuple[int, int, int], float] = defaultdict(float)
    for bucket in buckets:
        counts[bucket["sign"], bucket["scale"], bucket["index"]] += bucket["n"]
    if buckets[0]["bounds"] is None:
        threshold = max(stream.zero_threshold for stream in streams)
        found = {name: exponential_quantile(q, counts, threshold) for name, q in QUANTILES.items()}
    else:
        bounds = layouts.pop()
        per_bucket = [counts[1, 0, index] for index in range(len(bounds) + 1)]
        found = {name: explicit_quantile(q, bounds, per_bucket) for name, q in QUANTILES.items()}
    if found["p95"].value is None:
        return unknown, ["A histogram with a single bucket, or one that shrank, has no quantiles."]
    return found, ["Quantiles from histograms are estimates: only the bounds of their buckets are certain."]
