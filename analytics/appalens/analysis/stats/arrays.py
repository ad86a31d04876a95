"""Sorting and summing by number, in the ways that NumPy does fastest on a million entries."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray


def order_of(keys: NDArray[np.intp]) -> NDArray[np.intp]:
    """The stable order of keys that are not negative."""
    largest, place_bits = int(keys.max(initial=0)), len(keys).bit_length()
    if largest.bit_length() + place_bits > 63:
        return np.argsort(keys, kind="stable")
    # Sorting values is several times as fast as `argsort`, so each key carries its place.
    packed = keys << place_bits
    packed |= np.arange(len(keys))
    packed.sort()
    packed &= (1 << place_bits) - 1
    return packed


class Groups:
    """Entries that each have the number of a group, to be summed many times."""

    def __init__(self, group: NDArray[np.intp], count: int) -> None:
        self._group, self._count = group, count
        # `bincount` is at its slowest on long runs of one number, where `reduceat` is at its fastest.
        self._is_in_order = bool((group[1:] >= group[:-1]).all())

    def sums(self, values: NDArray[Any]) -> NDArray[np.float64]:
        if self._is_in_order and len(values):
            return sums_by(self._group, values, self._count)
        return np.bincount(self._group, values, self._count).astype(float)


def sums_by(group: NDArray[np.intp], rows: NDArray[Any], groups: int = 0) -> NDArray[np.float64]:
    """For each of `rows`, its sum in each group. `group` must be in order."""
    starts = np.searchsorted(group, np.arange(max(groups, group[-1] + 1 if len(group) else 0) + 1))
    filled = starts[:-1] < starts[1:]
    sums = np.zeros((*rows.shape[:-1], len(filled)))
    sums[..., filled] = np.add.reduceat(rows, starts[:-1][filled], axis=-1, dtype=float)
    return sums
