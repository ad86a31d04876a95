"""Amounts with heavy tails, such as tokens per turn: the change of their mean, and which of them stand out.

A sample of such amounts usually lacks the rare large one, and then has both a low mean and a small error.
So each side's interval is made on a log scale, and a side is taken to vary at least as much, relative to
its mean, as both sides do together. And as no formula holds for every tail, the interval leaves out 0 only
if a permutation test agrees, which is exact for any distribution that the two sides share.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtr, stdtrit

from appalens.analysis.stats.arrays import Floats
from appalens.analysis.stats.changes import Difference, mover
from appalens.analysis.stats.rates import TAIL, t_critical

FEWEST_CONVERSATIONS = 3
# For the amounts, or the group of them, that stand out. They are judged on a log scale.
FEWEST_AMOUNTS, FEWEST_IN_GROUP = 8, 4
LEAST_RATIO, LEAST_GROUP_RATIO = 3, 2
_MAD_TO_DEVIATION, _MAD_EFFICIENCY = 1.4826, 0.37  # both for a normal distribution

_SHUFFLES, _SHUFFLES_AT_ONCE = 1000, 50


class _Cells(NamedTuple):
    """Each has a row per side and a column per group."""

    mean: Floats
    trials: Floats
    conversations: Floats
    spread: Floats  # the squared coefficient of variation of one conversation; 0 where it cannot be seen


def mean_change(amounts: Floats, trials: Floats, group: NDArray[np.intp] | None = None) -> Difference:
    """The change of sum(amounts) / sum(trials). Both have a row per side and a column per conversation.

    With each conversation's `group`, it is over the groups that both sides have, and each weighs the mean
    of its two shares.
    """
    if group is None:
        group = np.zeros(trials.shape[1], np.intp)
        if not trials.any(axis=1).all():
            return Difference(
                *(float(a.sum() / n.sum()) if n.any() else None for a, n in zip(amounts, trials, strict=True))
            )
    shared = in_shared_groups(trials, group)
    if not shared.any():
        return Difference()
    amounts, trials = amounts[:, shared], trials[:, shared]
    group = np.unique(group[shared], return_inverse=True)[1]
    cells = _cells(amounts, trials, group)
    weights = (cells.trials / cells.trials.sum(axis=1, keepdims=True)).mean(axis=0)
    before, after = (float(mean) for mean in cells.mean @ weights)
    is_too_few = cells.conversations.sum(axis=1).min() < FEWEST_CONVERSATIONS
    if is_too_few or (cells.conversations < 2).all() or (amounts < 0).any() or not amounts.any():
        return Difference(before, after)

    parts = (weights * cells.mean) ** 2 * _least_spread(cells) / cells.conversations
    freedom = _freedom(parts, cells)
    t = float(t_critical(freedom))
    sides = [
        _bounds(mean, parts[side].sum(), t, amounts, trials[side])
        for side, mean in enumerate((before, after))
    ]
    below, above = (float(reach) for reach in mover(*sides))
    change = after - before
    # The p-value at which the interval would just reach 0.
    p = 2 * stdtr(freedom, -t * abs(change) / (below if change > 0 else above))
    low, high = change - below, change + above
    if low > 0 or high < 0:
        by_chance = _permutation_p(amounts, trials, group, weights, change)
        if by_chance > 2 * TAIL:
            return Difference(before, after, min(low, 0.0), max(high, 0.0), by_chance)
    return Difference(before, after, low, high, float(p))


def _permutation_p(
    amounts: Floats, trials: Floats, group: NDArray[np.intp], weights: Floats, change: float
) -> float:
    """Twice the share of shuffles of the conversations between the sides, each within its group, that move
    the mean as far in the same direction. The seed is fixed, so the same data gives the same verdict."""
    random, shuffled = np.random.default_rng(0), np.zeros(_SHUFFLES)
    for number, weight in enumerate(weights):
        present = (trials > 0) & (group == number)
        sums = np.stack([amounts[present], trials[present]], axis=1)
        # Sorted, as the order of the conversations must not matter.
        sums = sums[np.lexsort(sums.T)]
        is_after = np.tile(np.nonzero(present)[0], (_SHUFFLES_AT_ONCE, 1))
        for start in range(0, _SHUFFLES, _SHUFFLES_AT_ONCE):
            after = random.permuted(is_after, axis=1) @ sums
            before = sums.sum(axis=0) - after
            changes = after[:, 0] / after[:, 1] - before[:, 0] / before[:, 1]
            shuffled[start : start + _SHUFFLES_AT_ONCE] += weight * changes
    as_far = np.count_nonzero(shuffled / change > 1 - 1e-9)
    return min(2 * (as_far + 1) / (_SHUFFLES + 1), 1.0)


def in_shared_groups(trials: Floats, group: NDArray[np.intp]) -> NDArray[np.bool_]:
    """Which conversations are in a group that has trials on both sides."""
    return np.asarray(np.all([np.bincount(group, row) > 0 for row in trials], axis=0)[group])


@np.errstate(divide="ignore", invalid="ignore")
def _cells(amounts: Floats, trials: Floats, group: NDArray[np.intp]) -> _Cells:
    def total(rows: Floats) -> Floats:
        return np.array([np.bincount(group, row) for row in rows], float)

    all_trials, conversations = total(trials), total(np.sign(trials))
    mean = total(amounts) / all_trials
    # How far the mean moves when one conversation is left out, from which comes the jackknife's variance.
    shifts = (amounts - mean[:, group] * trials) / (all_trials[:, group] - trials)
    spread = total(shifts**2) * (conversations - 1) / mean**2
    return _Cells(mean, all_trials, conversations, np.where((conversations > 1) & (mean > 0), spread, 0))


@np.errstate(divide="ignore", invalid="ignore")
def _least_spread(cells: _Cells) -> Floats:
    """Each cell's spread, or that of its group on both sides if greater. A group too small to show one
    takes the greatest of the others."""
    seen = np.where(cells.mean > 0, cells.conversations - 1, 0)
    pooled = (cells.spread * seen).sum(axis=0) / seen.sum(axis=0)
    pooled = np.where(seen.any(axis=0), pooled, cells.spread.max())
    return np.asarray(np.maximum(cells.spread, pooled))


def _freedom(parts: Floats, cells: _Cells) -> float:
    """Satterthwaite's degrees of freedom over the groups, whose two sides share one estimate of spread."""
    each = np.maximum(cells.conversations.sum(axis=0) - 2, 1)
    variances = parts.sum(axis=0)
    if not variances.any():
        return float(each.sum())
    return float(variances.sum() ** 2 / (variances**2 / each).sum())


def _bounds(
    mean: float, variance: float, t: float, amounts: Floats, trials: Floats
) -> tuple[float, float, float]:
    """One side's mean with its interval. `amounts` are those of both sides, and `trials` its own."""
    if mean == 0:
        # Poisson's bound on the conversations with an amount, each with as much as those of the other side.
        usual = (amounts**2).sum() / amounts.sum()
        return 0.0, 0.0, float(-np.log(TAIL) * usual / trials.sum())
    # Conversations that are all alike do not show that the next one will be.
    error = max(np.sqrt(variance) / mean, 0.5 / np.count_nonzero(trials))
    return mean, float(mean * np.exp(-t * error)), float(mean * np.exp(t * error))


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
