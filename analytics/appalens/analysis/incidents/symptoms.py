"""Searches each metric, overall and for each tool or external, for stretches above its usual level."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta

import numpy as np
import polars as pl

from appalens.analysis.scope import Scope
from appalens.analysis.stats.patterns import SLOT
from appalens.analysis.stats.stretches import Stretch, Visits, stretches
from appalens.questions.departures import SIGNALS, Signal
from appalens.questions.units import Unit
from appalens.store.database import Database

FEWEST_AFFECTED = 3  # visits; a series with fewer is not searched
LEAST_GROWTH = 1.5  # of the metric itself; longer conversations meet more trouble at the same rate
WIDEST_MARGIN = timedelta(minutes=30)
ENOUGH_CHANCES = 3  # conversations that should have been hit since, for a stretch to have ended


@dataclass(frozen=True, eq=False)
class Series:
    """One signal of one tool or external or, without a subject, of them all."""

    signal: Signal
    subject: str | None
    source: pl.DataFrame = field(repr=False)  # the rows of the signal's query, with their `slot`

    def records(self, *conditions: pl.Expr, of_any_subject: bool = False) -> pl.DataFrame:
        """Those that could have shown the trouble, with the column `event`."""
        rows = self.source.lazy().with_columns(event=self.signal.event)
        if self.subject is not None and not of_any_subject:
            rows = rows.filter(subject=self.subject)
        rows = rows.filter(pl.col("event").is_not_null(), *conditions)
        return rows.select("time", "slot", "conversation", "subject", "seconds", "event").collect()

    def level(self, *conditions: pl.Expr) -> pl.Expr:
        values = pl.col("seconds" if self.signal.unit is Unit.SECONDS else "event")
        return values.filter(*conditions).mean() if conditions else values.mean()


@dataclass(frozen=True, eq=False)
class Symptom:
    series: Series
    stretch: Stretch
    start: datetime
    end: datetime  # exclusive
    is_during: pl.Expr  # of a record: from start to end or, if the trouble recurs, at one of its times
    before: float
    during: float
    conversations: frozenset[str]  # those that were hit
    spared: frozenset[str]  # the others of that time
    is_ongoing: bool  # nothing after it shows the usual level again

    @property
    def signal(self) -> Signal:
        return self.series.signal

    @property
    def subject(self) -> str | None:
        return self.series.subject

    @property
    def recurs(self) -> bool:
        return bool(self.stretch.patterns)

    def share_of_excess(self, first: datetime, last: datetime) -> float:
        """Of the events beyond the usual from `first` to `last`, at any subject, those that are its own."""
        usual = self.series.records(pl.col("slot").is_in(self.stretch.usual_slots), of_any_subject=True)
        period = self.series.records(pl.col("time").is_between(first, last), of_any_subject=True)
        excess = pl.col("event").cast(pl.Float64) - usual["event"].mean()
        own, whole = period.select(own=excess.filter(self.is_during).sum(), whole=excess.sum()).row(0)
        return float(own / whole) if whole > own > 0 else float(own > 0)

    def by_hour(self) -> pl.DataFrame:
        """`hour value conversations` around the stretch."""
        margin = timedelta(days=1) if self.recurs else max(2 * (self.end - self.start), timedelta(days=1))
        near = self.series.records(between(self.start - margin, self.end + margin))
        hours = near.group_by(hour=pl.col("time").dt.truncate("1h"))
        levels = hours.agg(value=self.series.level(), conversations=pl.col("conversation").n_unique())
        return levels.sort("hour")


def between(start: datetime, end: datetime) -> pl.Expr:
    return pl.col("time").is_between(start, end, closed="left")


def load_sources(db: Database, scope: Scope) -> dict[str, pl.DataFrame]:
    """The rows of each query that a signal names."""
    slot = pl.col("time").dt.epoch("us") // (SLOT // timedelta(microseconds=1))
    return {
        query: db.query(query, scope=scope.value).with_columns(
            pl.col("conversation", "subject").cast(pl.Categorical), slot=slot
        )
        for query in dict.fromkeys(signal.query for signal in SIGNALS)
    }


def symptoms(sources: dict[str, pl.DataFrame]) -> Iterator[Symptom]:
    searched = [each for query, source in sources.items() for each in _series(query, source)]
    for series, visits in searched:
        found = stretches(visits, series=len(searched))
        if not found:
            continue
        records = series.records()
        for stretch in found:
            symptom = _symptom(series, records, stretch)
            if symptom.during >= LEAST_GROWTH * symptom.before:
                yield symptom


def _series(query: str, source: pl.DataFrame) -> Iterator[tuple[Series, Visits]]:
    signals = [signal for signal in SIGNALS if signal.query == query]
    flags = pl.col(signal.event for signal in signals)
    of_subjects = source.group_by("subject", "slot", "conversation").agg(
        flags.sum(), flags.count().name.suffix("_trials")
    )
    of_all = of_subjects.group_by("slot", "conversation").agg(pl.exclude("subject").sum())
    parts = {None: of_all} | {
        subject: rows
        for (subject,), rows in sorted(
            of_subjects.drop_nulls("subject").partition_by("subject", as_dict=True).items()
        )
    }
    for subject, rows in parts.items():
        in_order = rows.sort("slot").with_columns(pl.col("conversation").to_physical())
        for signal in signals:
            columns = ("conversation", "slot", signal.event, f"{signal.event}_trials")
            conversation, slot, events, trials = (in_order[name].to_numpy() for name in columns)
            if np.count_nonzero(events) >= FEWEST_AFFECTED:
                tried = (
                    column[trials > 0].astype(np.intp) for column in (conversation, slot, events, trials)
                )
                yield Series(signal, subject, source), Visits(*tried)


def _symptom(series: Series, records: pl.DataFrame, stretch: Stretch) -> Symptom:
    events = records.filter(pl.col("slot").is_between(stretch.first_slot, stretch.last_slot), "event")
    start, end = _ends(records["time"], events)
    is_during = between(start, end)
    if stretch.patterns:
        slots = np.arange(stretch.first_slot, stretch.last_slot + 1)
        is_during = pl.col("slot").is_in(
            slots[np.any([each.covers(slots) for each in stretch.patterns], axis=0)]
        )
    during = records.filter(is_during)
    present = frozenset(during["conversation"].unique())
    affected = frozenset(during.filter("event")["conversation"].unique())
    later = records["conversation"].filter(records["time"] >= end).n_unique()
    return Symptom(
        series=series,
        stretch=stretch,
        start=start,
        end=end,
        is_during=is_during,
        before=records.select(series.level(pl.col("slot").is_in(stretch.usual_slots))).item(),
        during=during.select(series.level()).item(),
        conversations=affected,
        spared=present - affected,
        is_ongoing=not stretch.patterns and later * len(affected) / len(present) < ENOUGH_CHANCES,
    )


def _ends(times: pl.Series, events: pl.DataFrame) -> tuple[datetime, datetime]:
    """Trouble began between the first event and the record before it, so each end lies halfway to the
    next record. Over a pause it reaches no further than the events' own spacing suggests."""
    first, last = events.select(first=pl.col("time").min(), last=pl.col("time").max()).row(0)
    margin = min(WIDEST_MARGIN, 2 * (last - first) / events["conversation"].n_unique())
    previous, following = times.filter(times < first).max(), times.filter(times > last).min()
    start = first - min(margin, (first - (previous or first)) / 2)
    end = last + min(margin, ((following or last) - last) / 2)
    return start.replace(microsecond=0), end.replace(microsecond=0) + timedelta(seconds=1)
