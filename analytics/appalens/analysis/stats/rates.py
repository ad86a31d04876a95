"""Rates with 95% intervals that take the conversation, not the check, as the unit of independence.

Every function takes per-conversation sums: `events[i]` out of `trials[i]` in conversation i.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import betaincinv, stdtrit

from appalens.analysis.stats.arrays import Floats, Groups

TAIL = 0.025
NO_VARIANCE = 1e-24  # what rounding leaves where all conversations are alike
FEW_EVENTS = 10  # with fewer effective events, or non-events, a symmetric interval is too short


class Estimate(NamedTuple):
    """A figure and its 95% interval; None for what the data cannot support."""

    value: float | None = None
    low: float | None = None
    high: float | None = None


class Rates(NamedTuple):
    """One entry per group; NaN for what the data cannot support."""

    value: Floats
    low: Floats
    high: Floats
    variance: Floats
    conversations: Floats
    near_edge: NDArray[np.bool_]
    deviations: Floats  # one per row; their squares add up to the group's variance

    def estimate(self, group: int = 0) -> Estimate:
        return Estimate(*map(known, (self.value[group], self.low[group], self.high[group])))


def rate(events: ArrayLike, trials: ArrayLike) -> Estimate:
    """sum(events) / sum(trials). The interval needs two conversations."""
    return rates(np.zeros(np.size(trials), np.intp), events, trials, groups=1).estimate()


@np.errstate(divide="ignore", invalid="ignore")
def rates(group: ArrayLike, events: ArrayLike, trials: ArrayLike, *, groups: int = 0) -> Rates:
    """The rate of each group, where `group[i]` is the number, from 0, of the group that row i is in.

    The interval is the leave-one-conversation-out jackknife's with a t reference, and Korn and
    Graubard's near 0 or 1.
    """
    index, hits, size = np.asarray(group, np.intp), np.asarray(events, float), np.asarray(trials, float)
    total = Groups(index, max(groups, index.max(initial=-1) + 1)).sums
    all_hits, all_trials = total(hits), total(size)
    value = np.where(all_trials > 0, all_hits / all_trials, np.nan)
    left_out = (all_hits[index] - hits) / (all_trials[index] - size)
    return jackknife(index, value, np.where((size > 0) | (hits != 0), left_out - value[index], 0), size)


@np.errstate(divide="ignore", invalid="ignore")
def jackknife(group: NDArray[np.intp], value: Floats, shift: Floats, trials: Floats) -> Rates:
    """Intervals for rates that move by `shift[i]` when conversation i is left out."""
    # Rows with neither trials nor a shift have no part, and on one side of a comparison they are half of all.
    rows, all_deviations = np.flatnonzero((trials > 0) | (shift != 0)), np.zeros(len(trials))
    group, shift, trials = group[rows], shift[rows], trials[rows]
    total = Groups(group, len(value)).sums
    members, conversations, size = total(np.ones(len(rows))), total(trials > 0), total(trials)
    deviations = (shift - (total(shift) / members)[group]) * np.sqrt(1 - 1 / members)[group]
    all_deviations[rows] = deviations
    variance = np.where(conversations > 1, total(deviations**2), np.nan)
    t = t_critical(conversations - 1)

    # A rate of 0 or 1 shows nothing of how events cluster, so take each conversation as one trial.
    extreme = ((value == 0) | (value == 1)) & (conversations > 1)
    effective = np.where(
        extreme, size**2 / total(trials**2), np.minimum(size, value * (1 - value) / variance)
    )
    near_edge = (effective * np.minimum(value, 1 - value) < FEW_EVENTS) | (variance < NO_VARIANCE)
    discount = np.where(extreme, 1, (t_critical(np.maximum(size, conversations) - 1) / t) ** 2)
    low, high = _clopper_pearson(value, effective * discount)
    low = np.where(near_edge, low, np.maximum(value - t * np.sqrt(variance), 0))
    high = np.where(near_edge, high, np.minimum(value + t * np.sqrt(variance), 1))
    low, high = (np.where(value > 1, np.nan, bound) for bound in (low, high))
    return Rates(value, low, high, variance, conversations, near_edge, all_deviations)


def known(figure: float) -> float | None:
    return float(figure) if np.isfinite(figure) else None


def t_critical(freedom: ArrayLike) -> Floats:
    """The t value of a two-sided 95% interval; NaN without a degree of freedom."""
    return np.asarray(stdtrit(np.where(np.asarray(freedom) > 0, freedom, np.nan), 1 - TAIL), float)


def _clopper_pearson(share: Floats, size: Floats) -> tuple[Floats, Floats]:
    events, unknown = share * size, np.isnan(size)
    low = np.where(share > 0, betaincinv(events, size - events + 1, TAIL), 0)
    high = np.where(share < 1, betaincinv(events + 1, size - events, 1 - TAIL), 1)
    return np.where(unknown, np.nan, low), np.where(unknown, np.nan, high)
