"""Compares two sides like for like: within groups of similar records, weighted alike on both sides."""

from __future__ import annotations

import numpy as np

from appalens.analysis.stats.arrays import Floats, Integers, sums_by_side
from appalens.analysis.stats.changes import Difference, differences
from appalens.analysis.stats.rates import jackknife

# The groups are found in the same data, and never match tasks exactly. Without this allowance, false
# alarms in tests/support/simulation.py reach 7% where the mix shifts.
ERROR_ALLOWANCE = 1.1


class Strata:
    """The arguments have one entry per record. `trials` may be weighted, and `group` counts from 0.

    Each group has Mantel and Haenszel's weight, which is 0 where a side lacks the group. With `family`, the
    number of a larger group for each group, each family as a whole weighs the mean of its two shares.
    """

    @np.errstate(divide="ignore", invalid="ignore")
    def __init__(
        self, side: Integers, group: Integers, trials: Floats, family: Integers | None = None
    ) -> None:
        self.side, self.group, self.trials = side, group, trials
        self._count = int(group.max(initial=0)) + 1
        self._cell = side * self._count + group
        self._sizes = self._sums(trials)
        self.weights = precision(self._sizes)
        if family is not None and self.weights.any():
            of_family = np.bincount(family, self.weights)
            sizes = np.array([np.bincount(family, row) for row in self._sizes])
            sizes[:, of_family == 0] = 0  # the sides have no group of these families in common
            mean_shares = (sizes / sizes.sum(axis=1, keepdims=True)).mean(axis=0)
            self.weights = np.nan_to_num(self.weights * (mean_shares / of_family)[family])
        self._per_trial = np.nan_to_num(self.weights / self._sizes)
        # What one trial of each record weighs. It is 0 where the other side has nothing like it.
        self.trial_weights: Floats = self._per_trial.ravel()[self._cell]
        self.is_matched = self.trial_weights > 0

    @np.errstate(divide="ignore", invalid="ignore")
    def weigh(self, events: Floats) -> tuple[Floats, Floats]:
        """The weighted rate by side and group, and how far each record pulls its side's sum of them."""
        sums = self._sums(events)
        # Against the mean of both sides, as a small group's own mean would hide its noise.
        usual = np.nan_to_num(sums.sum(axis=0) / self._sizes.sum(axis=0))
        return self._per_trial * sums, self.trial_weights * (events - self.trials * usual[self.group])

    def rate_change(self, conversation: Integers, events: Floats) -> Difference:
        """The change of events / trials."""
        if not self.weights.any():
            return Difference()
        rates, pulls = self.weigh(events)
        count, total = int(conversation.max()) + 1, self.weights.sum()
        return weighted_changes(
            np.zeros(count, np.intp),
            rates.sum(axis=1, keepdims=True) / total,
            sums_by_side(self.side, conversation, pulls, count) / total,
            sums_by_side(self.side, conversation, self.trials * self.is_matched, count),
        )[0]

    def _sums(self, values: Floats) -> Floats:
        return np.bincount(self._cell, values, 2 * self._count).astype(float).reshape(2, -1)


def weighted_changes(row: Integers, values: Floats, pulls: Floats, trials: Floats) -> list[Difference]:
    """The changes of several weighted rates. `values` has a column for each rate. `pulls` and `trials` have
    one for each conversation in each rate, and `row` says which rate that is. All have a row per side."""
    before, after = (
        jackknife(row, values[side].clip(0, 1), -ERROR_ALLOWANCE * pulls[side], trials[side])
        for side in (0, 1)
    )
    return differences(row, before, after, trials)


def precision(sizes: Floats) -> Floats:
    """Mantel and Haenszel's weight of each column, from a row of counts for each side."""
    return np.asarray(sizes[0] * sizes[1] / np.maximum(sizes[0] + sizes[1], np.finfo(float).tiny))


@np.errstate(divide="ignore", invalid="ignore")
def level_weights(side: Integers, level: Integers, counts: Floats) -> Floats:
    """For each record, a weight that gives each level, on both sides, the smaller of the sides' two sums of
    `counts`. This suits levels that are many and small, such as exact depths."""
    levels = int(level.max(initial=0)) + 1
    sizes = sums_by_side(side, level, counts, levels)
    weights = np.nan_to_num(sizes.min(axis=0) / sizes)
    # Scaled to add up to the number of unweighted records that would be as precise.
    weights *= np.nan_to_num((sizes * weights).sum(axis=1) / (sizes * weights**2).sum(axis=1))[:, None]
    return np.asarray(weights.ravel()[side * levels + level])
