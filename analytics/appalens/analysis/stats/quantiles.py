"""Quantiles with Woodruff's interval, for values that cluster in conversations."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from appalens.analysis.stats.changes import Change, mover
from appalens.analysis.stats.rates import Estimate, Floats, rates, t_critical

FEWEST_CONVERSATIONS = 5


def quantile(q: float, values: Floats, conversation: NDArray[np.intp], weights: Floats) -> Estimate:
    """The quantile of sorted `values`. With equal weights it is the linearly interpolated one."""
    counted = weights > 0
    values, conversation, weights = values[counted], conversation[counted], weights[counted]
    if len(values) < 2:
        return Estimate(float(values[0]) if len(values) else None)
    places = np.cumsum(weights) - (weights + weights[0]) / 2
    value = float(np.interp(q * places[-1], places, values))

    sizes = np.bincount(conversation, weights)
    share = rates(
        np.zeros(len(sizes), np.intp), np.bincount(conversation, weights * (values <= value)), sizes
    )
    effective = weights.sum() ** 2 / (weights**2).sum()
    if share.conversations[0] < FEWEST_CONVERSATIONS or round(effective * min(q, 1 - q), 6) < 1:
        return Estimate(value)
    # Ties can hide all the variation, so allow at least that of independent values.
    reach = t_critical(share.conversations[0] - 1) * math.sqrt(
        max(share.variance[0], q * (1 - q) / effective)
    )
    low, high = np.interp(np.array([q - reach, q + reach]) * places[-1], places, values)
    return Estimate(value, float(low), float(high))


def quantile_change(before: Estimate, after: Estimate) -> Change:
    """The difference of two quantiles, with an interval as lopsided as theirs."""
    if before.value is None or after.value is None or before.low is None or after.low is None:
        return Change(before.value, after.value)
    below, above = mover(list(np.array(before, float)), list(np.array(after, float)))
    change = after.value - before.value
    return Change(before.value, after.value, change - float(below), change + float(above))
