"""What sets the checks of an incident apart, and what else began with it. A trait reads NAME=VALUE."""

from __future__ import annotations

from datetime import datetime, timedelta
from math import log

import polars as pl

from appalens.analysis.incidents.symptoms import Symptom
from appalens.analysis.stats.shares import AffectedShare
from appalens.questions.dimensions import RESOURCE_PREFIX
from appalens.store.database import Database

NEARLY_ALL = 0.8
FALSE_ALARMS = 0.01  # shared among all the traits
AT_THE_SAME_TIME = timedelta(hours=1)
ROLLOUT = timedelta(days=1)  # how much earlier a trait that sets an incident apart may have begun
MOST_COINCIDENCES = 0.25  # the share of all times at which an attribute may happen to get a new value
MOST_NAMED = 4


class ConversationTraits:
    """The policies and resource attributes of every conversation in the store."""

    def __init__(self, db: Database) -> None:
        self._stints = db.query("incidents/stints")
        self._attributes = db.query("incidents/attributes")
        self._opening, self._close = self._stints.select(
            pl.col("first_time").min(), pl.col("last_time").max()
        ).row(0)
        earliest = self._stints.group_by("policy", "resource_id").agg(pl.col("first_time").min())
        firsts = self._with_traits(earliest).group_by("name", "trait").agg(pl.col("first_time").min())
        self._count = firsts.height
        # Everything is new when the data begins.
        self._news = firsts.filter(pl.col("first_time") - self._opening > AT_THE_SAME_TIME)

    def setting_apart(self, symptom: Symptom) -> list[str]:
        """Those that nearly all the affected conversations have, and clearly fewer of the others."""
        then = self._stints.filter(pl.col("first_time") < symptom.end, pl.col("last_time") >= symptom.start)
        holders = self._with_traits(then).group_by("name", "trait").agg("conversation")
        found = []
        for trait, conversations in _in_order(holders).select("trait", "conversation").rows():
            affected, spared = (
                AffectedShare(len(group.intersection(conversations)), len(group))
                for group in (symptom.conversations, symptom.spared)
            )
            is_clear = affected.log_chance_against(spared) < log(FALSE_ALARMS / self._count)
            if is_clear and affected.share >= NEARLY_ALL and affected.share >= 2 * spared.share:
                found.append(trait)
        return found[:MOST_NAMED]

    def begun_at(self, start: datetime, sets_apart: list[str]) -> list[str]:
        """An attribute that gets new values all the time is no news, unless it sets the incident apart."""
        if self._news.is_empty():
            return []
        often = MOST_COINCIDENCES * (self._close - self._opening) / (2 * AT_THE_SAME_TIME)
        is_rare = ~pl.col("name").str.starts_with(RESOURCE_PREFIX) | (pl.len().over("name") <= often)
        first_seen = pl.col("first_time")
        coincides = is_rare & (first_seen >= start - AT_THE_SAME_TIME)
        rolled_out = pl.col("trait").is_in(sets_apart) & (first_seen >= start - ROLLOUT)
        news = self._news.filter((coincides | rolled_out) & (first_seen <= start + AT_THE_SAME_TIME))
        return _in_order(news)["trait"].head(MOST_NAMED).to_list()

    def new_policy_within(self, start: datetime, end: datetime) -> bool:
        first_seen = pl.col("first_time").is_between(start, end + AT_THE_SAME_TIME)
        return not self._news.filter(first_seen, name="policy").is_empty()

    def _with_traits(self, stints: pl.DataFrame) -> pl.DataFrame:
        policies = stints.drop_nulls("policy").with_columns(name=pl.lit("policy"), value="policy")
        attributes = stints.join(self._attributes, "resource_id")
        return pl.concat([policies, attributes]).with_columns(trait=pl.format("{}={}", "name", "value"))


def _in_order(traits: pl.DataFrame) -> pl.DataFrame:
    """Policies, versions and the like first."""
    return traits.sort(pl.col("name").str.starts_with(RESOURCE_PREFIX), "trait")


def subjects_behind(symptom: Symptom) -> list[str]:
    """The few tools or externals with nearly all the events beyond the usual, if the others were spared."""
    series, event = symptom.series, pl.col("event")
    usual = series.records(pl.col("slot").is_in(symptom.stretch.usual_slots), of_any_subject=True)
    during = series.records(symptom.is_during, of_any_subject=True)
    subjects = (
        during.group_by("subject")
        .agg(events=event.sum(), trials=pl.len())
        .join(usual.group_by("subject").agg(usual=event.mean()), "subject", "left")
        .with_columns(excess=(pl.col("events") - pl.col("usual").fill_null(0) * pl.col("trials")).clip(0))
        .sort("excess", pl.col("subject").cast(pl.String), descending=[True, False])
    )
    excess = float(subjects["excess"].sum())
    needed = int((subjects["excess"].cum_sum() < NEARLY_ALL * excess).sum()) + 1
    named, rest = subjects.head(needed), subjects.slice(needed)
    if needed > MOST_NAMED or (needed > 1 and rest.is_empty()):
        return []
    if rest.height and 2 * _excess_rate(rest) >= _excess_rate(named):
        return []
    return named["subject"].drop_nulls().to_list()


def _excess_rate(subjects: pl.DataFrame) -> float:
    return float(subjects["excess"].sum()) / float(subjects["trials"].sum())
