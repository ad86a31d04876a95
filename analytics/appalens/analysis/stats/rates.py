"""Rates with 95% intervals that take the conversation, not the check, as the unit of independence.

Every function takes per-conversation sums: `events[i]` out of `trials[i]` in conversation i.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import betaincinv, stdtrit

Floats = NDArray[np.float64]

TAIL = 0.025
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

    def estimate(self, group: int = 0) -> Estimate:
        figures = (self.value[group], self.low[group], self.high[group])
        return Estimate(*(None if np.isnan(figure) else float(figure) for figure in figures))


def rate(events: ArrayLike, trials: ArrayLike) -> Estimate:
    """sum(events) / sum(trials). The interval needs two conversations."""
    return rates(np.zeros(np.size(trials), np.intp), events, trials, groups=1).estimate()


def rates(group: ArrayLike, events: ArrayLike, trials: ArrayLike, *, groups: int = 0) -> Rates:
    """The rate of each group, where `group[i]` is the number, from 0, of the group that row i is in.

    The interval is the leave-one-conversation-out jackknife's with a t reference, and Korn and
    Graubard's near 0 or 1.
    """
    index, hits, size = np.asarray(group, np.intp), np.asarray(events, float), np.asarray(trials, float)

    def total(values: ArrayLike) -> Floats:
        return np.bincount(index, values, minlength=groups).astype(float)

    with np.errstate(divide="ignore", invalid="ignore"):
        all_hits, all_trials, conversations = total(hits), total(size), total(size > 0)
        value = all_hits / all_trials
        shift = (all_hits[index] - hits) / (all_trials[index] - size) - value[index]
        spread = total((size > 0) * (shift - (total(shift) / conversations)[index]) ** 2)
        variance = np.where(conversations > 1, spread * (conversations - 1) / conversations, np.nan)
        t = t_critical(conversations - 1)

        # A rate of 0 or 1 shows nothing of how events cluster, so take each conversation as one trial.
        extreme = ((value == 0) | (value == 1)) & (conversations > 1)
        measured = np.minimum(all_trials, value * (1 - value) / variance)
        effective = np.where(extreme, all_trials**2 / total(size**2), measured)
        near_edge = (effective * np.minimum(value, 1 - value) < FEW_EVENTS) | (variance < 1e-24)
        discount = np.where(extreme, 1, (t_critical(all_trials - 1) / t) ** 2)
        low, high = _clopper_pearson(value, effective * discount)
    low = np.where(near_edge, low, np.maximum(value - t * np.sqrt(variance), 0))
    high = np.where(near_edge, high, np.minimum(value + t * np.sqrt(variance), 1))
    return Rates(value, low, high, variance, conversations, near_edge)


def t_critical(freedom: ArrayLike) -> Floats:
    """The t value of a two-sided 95% interval; NaN without a degree of freedom."""
    return np.asarray(stdtrit(np.where(np.asarray(freedom) > 0, freedom, np.nan), 1 - TAIL), float)


def _clopper_pearson(share: Floats, size: Floats) -> tuple[Floats, Floats]:
    events, unknown = share * size, np.isnan(size)
    low = np.where(share > 0, betaincinv(events, size - events + 1, TAIL), 0)
    high = np.where(share < 1, betaincinv(events + 1, size - events, 1 - TAIL), 1)
    return np.where(unknown, np.nan, low), np.where(unknown, np.nan, high)
