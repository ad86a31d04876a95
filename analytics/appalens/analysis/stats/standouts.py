"""Which of some positive amounts, or which group of them, stands out from the rest. Judged on a log scale."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtr, stdtrit

from appalens.analysis.stats.arrays import Floats
from appalens.analysis.stats.rates import TAIL

FEWEST_AMOUNTS, FEWEST_IN_GROUP = 8, 4
LEAST_RATIO, LEAST_GROUP_RATIO = 3, 2
_MAD_TO_DEVIATION, _MAD_EFFICIENCY = 1.4826, 0.37  # both for a normal distribution


def high_amounts(amounts: Floats) -> NDArray[np.bool_]:
    """Those at least `LEAST_RATIO` times the median, and further above it than the largest of so many
    log-normal amounts gets once in 20 times. The spread is the median absolute deviation."""
    if len(amounts) < FEWEST_AMOUNTS:
        return np.zeros(len(amounts), bool)
    above = np.log(amounts) - np.median(np.log(amounts))
    deviation = _MAD_TO_DEVIATION * np.median(np.abs(above))
    reach = deviation * stdtrit(_MAD_EFFICIENCY * len(amounts), 1 - 2 * TAIL / len(amounts))
    return np.asarray(above > max(reach, np.log(LEAST_RATIO)))


def is_high_group(own: Floats, others: Floats, *, groups: int) -> bool:
    """Whether the median of `own` is `LEAST_GROUP_RATIO` times that of `others`, and Welch's test on the
    logarithms agrees, allowing for the number of `groups` that are tested."""
    if min(len(own), len(others)) < FEWEST_IN_GROUP or np.median(own) < LEAST_GROUP_RATIO * np.median(others):
        return False
    sides = np.log(own), np.log(others)
    variances = np.array([side.var(ddof=1) / len(side) for side in sides])
    if not variances.any():
        return True
    freedom = variances.sum() ** 2 / (variances**2 / [len(side) - 1 for side in sides]).sum()
    t = (sides[0].mean() - sides[1].mean()) / np.sqrt(variances.sum())
    return bool(stdtr(freedom, -t) < 2 * TAIL / groups)
