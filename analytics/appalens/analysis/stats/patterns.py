"""Tells trouble that recurs by the clock or the calendar from trouble that happened once.

Time is counted in slots of ten minutes from the epoch. A visit is one conversation's activity in one slot.
"""

from __future__ import annotations

from dataclasses import dataclass
from datetime import timedelta
from math import log

import numpy as np

from appalens.analysis.stats.arrays import Flags, Floats, Integers
from appalens.analysis.stats.shares import AffectedShare

SLOT = timedelta(minutes=10)
HOUR, DAY, WEEK = (timedelta(hours=hours) // SLOT for hours in (1, 24, 168))

ODDS_RATIOS = (3, 10, 100, 1000)  # how much likelier a hit may be during trouble
LEAST_RATIO, LEAST_RISE = 2, 0.05  # of the share of conversations that are hit
CLEARLY_AGAIN, LEAST_RATIO_AGAIN = log(0.001), 1.3  # for the other times of a stretch that is clear itself
FEWEST_TIMES = {DAY: 3, WEEK: 2}
CLOCK_CHANGES = np.array([0, -HOUR, HOUR])  # what keeps its local time moves by an hour in UTC


@dataclass(frozen=True)
class Pattern:
    period: int  # DAY or WEEK
    starts: tuple[int, ...]  # the first slot of each time that it happened
    length: int

    def covers(self, slots: Integers) -> Flags:
        starts = np.array(self.starts)
        latest_start = starts[np.maximum(np.searchsorted(starts, slots, "right") - 1, 0)]
        return np.asarray((latest_start <= slots) & (slots < latest_start + self.length))


@dataclass(frozen=True)
class Hits:
    """One entry per visit, in order of slot. Conversations are numbered from 0."""

    slot: Integers
    conversation: Integers
    hit: Flags

    def count(self, within: Flags | slice) -> AffectedShare:
        """The distinct conversations that were hit in these visits, among those that were there."""
        conversation = self.conversation[within]
        affected, among = np.bincount(conversation[self.hit[within]]), np.bincount(conversation)
        return AffectedShare(int(np.count_nonzero(affected)), int(np.count_nonzero(among)))


def find_pattern(hits: Hits, threshold: float) -> Pattern | None:
    """Lays all days, and then all weeks, on top of each other, and tests the hours that stand out. Gives the
    clearest pattern whose log chance is below `threshold`, even without its worst time."""
    log_chances = {}
    for period in (DAY, WEEK):
        visits, hit = (np.bincount(hits.slot % period, each, period) for each in (None, hits.hit))
        # Twice over, as the hours may run across midnight or across the end of the week.
        runs = raised_runs(np.tile(hit, 2).astype(float), np.tile(visits, 2), np.ones(2 * period, bool))
        for (first, last), gain in runs.items():
            if gain > -threshold / 2 and (
                found := _tested(hits, period, first, last, threshold, LEAST_RATIO)
            ):
                during = found.covers(hits.slot)
                log_chances[found] = hits.count(during).log_chance_against(hits.count(~during))
    return min(log_chances, key=lambda pattern: log_chances[pattern], default=None)


def pattern_like(hits: Hits, first: int, last: int) -> Pattern | None:
    """The pattern of which the slots from `first` to `last` are just one time, and no worse than the others.
    These hours were not chosen by the other times, so those need show less."""
    is_own = (hits.slot >= first) & (hits.slot <= last)
    for period in (DAY, WEEK):
        found = _tested(hits, period, first, last, CLEARLY_AGAIN, LEAST_RATIO_AGAIN)
        if found and not is_far_above(hits.count(is_own), hits.count(found.covers(hits.slot) & ~is_own)):
            return found
    return None


def _tested(
    hits: Hits, period: int, offset: int, last: int, threshold: float, ratio: float
) -> Pattern | None:
    """The pattern in the slots from `offset` to `last` of each period, if trouble keeps returning to them."""
    length = last - offset + 1
    is_inside = (hits.slot - offset) % period < length
    if is_inside.all() or not is_inside.any():
        return None
    usual, raised = hits.hit[~is_inside].mean(), hits.hit[is_inside].mean()
    least_share = max(ratio * usual, usual + LEAST_RISE)
    if raised < least_share:
        return None
    cycles = np.arange((hits.slot[0] - offset) // period, (hits.slot[-1] - offset) // period + 1)
    starts = (offset + cycles * period)[:, None] + CLOCK_CHANGES
    first, end = np.searchsorted(hits.slot, starts), np.searchsorted(hits.slot, starts + length)
    hits_so_far = np.concatenate([[0], np.cumsum(hits.hit)])
    hit, visits = hits_so_far[end] - hits_so_far[first], end - first
    shift = _clock_changes(hit - visits * (usual + raised) / 2)
    observed = np.flatnonzero(visits[np.arange(len(shift)), shift])
    starts, hit, visits = (each[observed, shift[observed]] for each in (starts, hit, visits))

    happened = np.flatnonzero(hit / visits >= max(least_share, raised / 4))
    if len(happened) < FEWEST_TIMES[period]:
        return None
    # A pattern may begin or end within the data. But two times make one only if there was no third chance.
    chances = starts[happened[0] : happened[-1] + 1]
    if 2 * len(happened) < len(chances) or len(happened) == 2 < len(starts):
        return None
    during = Pattern(period, tuple(chances), length).covers(hits.slot)
    worst = Pattern(period, (starts[np.argmax(hit - visits * usual)],), length).covers(hits.slot)
    # Trouble that also fills the time in between is one long incident.
    between = hits.count((hits.slot > chances[0]) & (hits.slot < chances[-1]) & ~during)
    again = hits.count(during & ~worst)
    if not is_far_above(again, between, ratio) or again.log_chance_against(between) > threshold:
        return None
    return Pattern(period, tuple(starts[happened].tolist()), length)


def _clock_changes(fit: Floats) -> Integers:
    """For each cycle, its place in `CLOCK_CHANGES`. `fit` has a row for each cycle, and says how well each of
    those shifts suits it. The clocks change at most once."""
    gains = fit - fit[:, :1]
    until, onwards = np.cumsum(gains, axis=0), np.cumsum(gains[::-1], axis=0)[::-1]
    shift = np.zeros(len(fit), np.intp)
    if until.max() > max(onwards.max(), 0):
        last, place = np.unravel_index(np.argmax(until), until.shape)
        shift[: last + 1] = place
    elif onwards.max() > 0:
        first, place = np.unravel_index(np.argmax(onwards), onwards.shape)
        shift[first:] = place
    return shift


def raised_runs(hits: Floats, visits: Integers, allowed: Flags) -> dict[tuple[int, int], float]:
    """For each odds ratio, the first and last place of the unbroken run of allowed places that a raised
    chance of a hit explains best. Each comes with its log likelihood ratio."""
    runs: dict[tuple[int, int], float] = {}
    if 0 < hits[allowed].sum() < visits[allowed].sum():
        usual = hits[allowed].sum() / visits[allowed].sum()
        for ratio in ODDS_RATIOS:
            raised = ratio * usual / (1 - usual + ratio * usual)
            first, last, gain = best_run(log_ratio(hits, visits - hits, raised, usual), allowed)
            first += int(np.argmax(visits[first:] > 0))
            runs[first, last] = max(gain, runs.get((first, last), gain))
    return runs


def log_ratio(hits: Floats, misses: Floats, raised: float, usual: float) -> Floats:
    """How much better a raised chance of a hit explains each entry than the usual chance does."""
    return hits * log(raised / usual) + misses * log((1 - raised) / (1 - usual))


def best_run(scores: Floats, allowed: Flags) -> tuple[int, int, float]:
    """The first and last place of the unbroken run of allowed places with the greatest sum, and that sum."""
    scores = np.where(allowed, scores, -np.abs(scores).sum())  # more than any run gains
    after = np.cumsum(scores)
    before = after - scores
    gains = after - np.minimum.accumulate(before)
    last = int(np.argmax(gains))
    return int(np.argmin(before[: last + 1])), last, float(gains[last])


def is_far_above(count: AffectedShare, others: AffectedShare, ratio: float = LEAST_RATIO) -> bool:
    if not count.among or not others.among:
        return False
    return count.share >= max(ratio * others.share, others.share + LEAST_RISE)
