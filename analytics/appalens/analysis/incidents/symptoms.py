"""Searches each metric, overall and for each tool or external, for stretches above its usual level."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta

import numpy as np
import polars as pl

from appalens.analysis.scope import Scope
from appalens.analysis.stats.stretches import Stretch, Visits, stretches
from appalens.store.database import Database

_EPOCH = datetime(1970, 1, 1)


@dataclass(frozen=True)
class Signal:
    """A metric of queries/incidents/visits.sql."""

    name: str
    label: str
    subject_is: str  # "tool" or "external"
    is_time: bool = False

    def level(self) -> pl.Expr:
        """Its value over some visits."""
        if self.is_time:
            return pl.col("seconds").median()
        return pl.col("events").sum() / pl.col("trials").sum()


# Causes come before their effects: an external that is down makes checks fail, and slows them.
SIGNALS = (
    Signal("external_no_answer_rate", "Unanswered calls", "external"),
    Signal("external_time_s", "The median call time", "external", is_time=True),
    Signal("error_rate", "Errors", "tool"),
    Signal("block_rate", "Blocks", "tool"),
    Signal("remedy_failure_rate", "Failed remedies", "tool"),
    Signal("check_time_s", "The median check time", "tool", is_time=True),
)


@dataclass(frozen=True)
class Symptom:
    signal: Signal
    subject: str | None  # None for all tools, or all externals
    start: datetime
    end: datetime
    before: float
    during: float
    conversations: frozenset[str]  # those that were hit
    is_ongoing: bool  # nothing after it shows the usual level again
    visits: pl.DataFrame = field(compare=False, repr=False)  # of the whole period

    def by_hour(self) -> pl.DataFrame:
        """`hour value conversations` around the stretch."""
        margin = max(2 * (self.end - self.start), timedelta(days=1))
        near = self.visits.filter(pl.col("first_time").is_between(self.start - margin, self.end + margin))
        hours = near.group_by(hour=pl.col("first_time").dt.truncate("1h"))
        return hours.agg(value=self.signal.level(), conversations=pl.col("conversation").n_unique()).sort(
            "hour"
        )


def symptoms(db: Database, scope: Scope) -> Iterator[Symptom]:
    signals = {signal.name: signal for signal in SIGNALS}
    every_series = db.query("incidents/visits", scope=scope.value).partition_by("metric", "subject")
    for rows in every_series:
        visits = Visits(
            conversation=rows["conversation"].rank("dense").to_numpy().astype(np.intp),
            first=rows["first_time"].dt.epoch("us").to_numpy() / 1e6,
            last=rows["last_time"].dt.epoch("us").to_numpy() / 1e6,
            hit=rows["hit"].to_numpy(),
        )
        for stretch in stretches(visits, series=len(every_series)):
            yield _symptom(signals[rows["metric"][0]], rows, stretch)


def _symptom(signal: Signal, rows: pl.DataFrame, stretch: Stretch) -> Symptom:
    during = rows[stretch.during]
    return Symptom(
        signal=signal,
        subject=rows["subject"][0],
        start=_EPOCH + timedelta(seconds=np.floor(stretch.start)),
        end=_EPOCH + timedelta(seconds=np.floor(stretch.end) + 1),
        before=rows[stretch.usual].select(signal.level()).item(),
        during=during.select(signal.level()).item(),
        conversations=frozenset(during.filter("hit")["conversation"]),
        is_ongoing=_could_go_on(rows.height - 1 - int(stretch.during[-1]), during),
        visits=rows,
    )


def _could_go_on(later_visits: int, during: pl.DataFrame) -> bool:
    """Whether the later visits are too few to hold three hits, at the rate of the stretch."""
    return later_visits * during.filter("hit").height / during.height < 3
