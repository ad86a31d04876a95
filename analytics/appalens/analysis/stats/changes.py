"""The change of a figure between two sides: its 95% interval, its p-value and the verdict."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import stdtr

from appalens.analysis.stats.arrays import Floats, Groups
from appalens.analysis.stats.rates import NO_VARIANCE, TAIL, Rates, known, rates, t_critical
from appalens.analysis.stats.shares import AffectedShare


class Difference(NamedTuple):
    """`low` and `high` bound after - before. None for what the data cannot support."""

    before: float | None = None
    after: float | None = None
    low: float | None = None
    high: float | None = None
    p: float | None = None

    @property
    def change(self) -> float | None:
        return None if self.before is None or self.after is None else self.after - self.before

    @property
    def is_clear(self) -> bool:
        """Whether the interval leaves out 0."""
        return self.verdict(0) in ("up", "down")

    def without_interval(self) -> Difference:
        return Difference(self.before, self.after)

    def covering(self, other: Difference) -> Difference:
        """This change, with an interval that also holds that of another estimate of it."""
        if self.low is None or self.high is None or other.low is None or other.high is None:
            return self
        agree = (self.change or 0) * (other.change or 0) > 0
        p = max(self.p or 0, other.p or 0) if agree else 1.0
        return self._replace(low=min(self.low, other.low), high=max(self.high, other.high), p=p)

    def beyond(self, other: Difference) -> Difference:
        """This change, with another taken off its interval: the other's whole interval if that one is clear,
        and otherwise just its estimate."""
        least, most = (other.low, other.high) if other.is_clear else (other.change, other.change)
        if self.low is None or self.high is None or least is None or most is None:
            return self
        return self._replace(low=self.low - most, high=self.high - least)

    def verdict(self, margin: float) -> str:
        if self.low is None or self.high is None:
            return "inconclusive"
        if self.low > 0:
            return "up"
        if self.high < 0:
            return "down"
        return "same" if -margin <= self.low and self.high <= margin else "inconclusive"


def rate_change(events: Floats, trials: Floats) -> Difference:
    """`events` and `trials` have a row for each side and a column for each conversation of either."""
    group = np.zeros(trials.shape[1], np.intp)
    before, after = (rates(group, events[side], trials[side], groups=1) for side in (0, 1))
    return differences(group, before, after, trials)[0]


@np.errstate(divide="ignore", invalid="ignore")
def differences(group: NDArray[np.intp], before: Rates, after: Rates, trials: Floats) -> list[Difference]:
    """The jackknife of each difference, in which a conversation leaves both sides together.

    Where a rate is near 0 or 1, the two sides' own intervals are combined instead.
    """
    total, change = Groups(group, len(before.value)).sums, after.value - before.value
    variance = total((after.deviations - before.deviations) ** 2)
    # Welch's degrees of freedom: a small side must not borrow certainty from a large one.
    freedom = np.fmin(
        (before.variance + after.variance) ** 2
        / sum(side.variance**2 / (side.conversations - 1) for side in (before, after)),
        total(np.asarray(trials.any(axis=0))) - 1,
    )
    t = t_critical(freedom)
    # A few events cannot show that the sides move together, so correlation may only widen that interval.
    covariance = total(before.deviations * after.deviations)
    measurable = np.minimum(before.variance, after.variance) > NO_VARIANCE
    correlation = np.where(measurable, covariance / np.sqrt(before.variance * after.variance), 0)
    below, above = mover(
        (before.value, before.low, before.high), (after.value, after.low, after.high), correlation.clip(-1, 0)
    )
    near_edge = before.near_edge | after.near_edge
    below, above = (np.where(near_edge, reach, t * np.sqrt(variance)) for reach in (below, above))
    unknown = np.where(np.isnan(before.low + after.low), np.nan, 0)
    low, high = np.maximum(change - below, -1) + unknown, np.minimum(change + above, 1) + unknown
    # The p-value at which the interval would just reach 0.
    reached = np.where(change == 0, 0, np.abs(change) / np.where(change > 0, below, above))
    p = 2 * stdtr(freedom, -t * reached) + unknown
    return [Difference(*map(known, row)) for row in zip(before.value, after.value, low, high, p, strict=True)]


def mover(before: ArrayLike, after: ArrayLike, correlation: ArrayLike = 0) -> tuple[Floats, Floats]:
    """How far the interval of a difference reaches below and above it, from each (value, low, high)."""
    (b, b_low, b_high), (a, a_low, a_high) = np.asarray(before, float), np.asarray(after, float)

    def combined(x: Floats, y: Floats) -> Floats:
        return np.asarray(np.sqrt(np.maximum(x**2 + y**2 - 2 * np.asarray(correlation) * x * y, 0)))

    return combined(a - a_low, b_high - b), combined(a_high - a, b - b_low)


def benjamini_hochberg(p_values: Sequence[float | None]) -> list[float | None]:
    """For each p-value, the least false discovery rate at which it is a discovery."""
    tested = sorted((p, place) for place, p in enumerate(p_values) if p is not None)
    q_values: list[float | None] = [None] * len(p_values)
    least = 1.0
    for rank, (p, place) in reversed(list(enumerate(tested, 1))):
        q_values[place] = least = min(least, p * len(tested) / rank)
    return q_values


def is_discovery(q_value: float | None) -> bool:
    return q_value is not None and q_value < 2 * TAIL


def share_change(earlier: AffectedShare, later: AffectedShare) -> Difference:
    """With the interval that `compare` gives a rate of conversations.

    Two countings that begin at the same time are of one store that has grown, so the earlier one is
    compared with what was added to it. Any other overlap only makes the interval wider than it need be.
    """
    if earlier.since is not None and earlier.since == later.since:
        later = AffectedShare(later.affected - earlier.affected, later.among - earlier.among)
    if not all(0 <= each.affected <= each.among and each.among > 0 for each in (earlier, later)):
        return Difference()
    trials = np.zeros((2, earlier.among + later.among))
    trials[0, : earlier.among] = 1
    trials[1, earlier.among :] = 1
    events = np.zeros_like(trials)
    events[0, : earlier.affected] = 1
    events[1, earlier.among : earlier.among + later.affected] = 1
    return rate_change(events, trials)
