"""The change of a quantile, by Woodruff's intervals, for values that cluster in conversations."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from appalens.analysis.stats.arrays import Floats
from appalens.analysis.stats.changes import Difference, mover
from appalens.analysis.stats.rates import rates, t_critical

FEWEST_CONVERSATIONS = 5


class WeightedValues(NamedTuple):
    """Sorted values, each with the number of its conversation and a positive weight."""

    values: Floats
    conversation: NDArray[np.intp]
    weights: Floats

    def quantiles(self, shares: list[float]) -> Floats:
        """With equal weights, the linearly interpolated quantiles."""
        places = np.cumsum(self.weights) - (self.weights + self.weights[0]) / 2
        return np.asarray(np.interp(np.array(shares) * places[-1], places, self.values))


def quantile_change(q: float, before: WeightedValues, after: WeightedValues) -> Difference:
    """Each side's interval is read off at q ± t times the clustered error of the share at or below its
    quantile. The two are combined by MOVER, which keeps them as lopsided as they are."""
    sides = (before, after)
    values = [float(side.quantiles([q])[0]) if len(side.values) else None for side in sides]
    if values[0] is None or values[1] is None:
        return Difference(*values)
    variances, conversations, sizes = np.transpose([_share(before, values[0]), _share(after, values[1])])
    if conversations.min() < FEWEST_CONVERSATIONS or round(sizes.min() * min(q, 1 - q), 6) < 1:
        return Difference(*values)

    # A side that happens to lack the few long conversations which make up the tail has both a low quantile
    # and a small error. So it gets at least the error per conversation of the two sides together, and,
    # as ties can hide all variation, at least that of independent values.
    pooled = (variances * conversations**2).sum() / conversations.sum() / conversations
    reaches = t_critical(conversations - 1) * np.sqrt(
        np.max([variances, pooled, q * (1 - q) / sizes], axis=0)
    )
    below, above = mover(*(side.quantiles([q, q - r, q + r]) for side, r in zip(sides, reaches, strict=True)))
    change = values[1] - values[0]
    return Difference(values[0], values[1], change - float(below), change + float(above))


def _share(side: WeightedValues, limit: float) -> tuple[float, float, float]:
    """The variance of the share at or below `limit`, the conversations, and the effective count of values."""
    sizes = np.bincount(side.conversation, side.weights)
    within = np.bincount(side.conversation, side.weights * (side.values <= limit))
    share = rates(np.zeros(len(sizes), np.intp), within, sizes)
    return share.variance[0], share.conversations[0], side.weights.sum() ** 2 / (side.weights**2).sum()
