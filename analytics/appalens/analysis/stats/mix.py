"""Kitagawa's split of a rate's change into a part within tools and a part due to their mix."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from appalens.analysis.stats.arrays import Groups
from appalens.analysis.stats.changes import Difference, differences
from appalens.analysis.stats.rates import Floats, jackknife

_NOTHING = 1e-9  # what rounding leaves of weighted trials that were all taken away


@np.errstate(divide="ignore", invalid="ignore")
def split_change(
    conversation: NDArray[np.intp], tool: NDArray[np.intp], events: Floats, trials: Floats
) -> tuple[Difference, Difference]:
    """The change within tools, and that from their mix. They add up to the change over the common tools.

    `events` and `trials` have a row for each side and a column for each pair of conversation and tool.
    """
    if not len(tool):
        return Difference(), Difference()
    tool_events, tool_trials = _sums(tool, events), _sums(tool, trials)
    terms = _terms(tool_events, tool_trials)
    whole = terms.sum(axis=1, keepdims=True)
    # Leaving a conversation out alters only the terms of its own tools.
    altered = _terms(tool_events.take(tool, axis=1) - events, tool_trials.take(tool, axis=1) - trials)
    altered -= terms.take(tool, axis=1)
    values, left_out = _standardised(whole), _standardised(whole + _sums(conversation, altered))

    sizes = _sums(conversation, trials * (terms[2] > 0)[tool])
    group, moves = np.zeros(sizes.shape[1], np.intp), sizes.sum(axis=0) > 0
    shifts = np.where(moves, left_out - values, 0)
    sides = [jackknife(group, values[row], shifts[row], sizes[row % 2], moves) for row in range(4)]
    return differences(group, sides[0], sides[1], sizes)[0], differences(group, sides[2], sides[3], sizes)[0]


def _terms(events: Floats, trials: Floats) -> Floats:
    """Per tool and side: events, trials, and the events that these trials give at the other side's rate."""
    terms = np.concatenate([events, trials, events[::-1]])
    terms[4:] *= trials
    terms[4:] /= trials[::-1]
    terms[:, (trials[0] <= _NOTHING) | (trials[1] <= _NOTHING)] = 0
    return terms


def _standardised(sums: Floats) -> Floats:
    """Before and after at the mean mix, then before and after at the mean rates."""
    own, swapped = sums[:2] / sums[2:4], sums[4:] / sums[2:4]
    return np.concatenate([own + swapped[::-1], own + swapped]) / 2


def _sums(index: NDArray[np.intp], rows: Floats) -> Floats:
    total = Groups(index, index.max() + 1).sums
    return np.array([total(row) for row in rows])
