"""Sorting and summing by number, in the ways that NumPy does fastest on a million entries."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.intp]
Flags = NDArray[np.bool_]


def order_of(keys: Integers) -> Integers:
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


def first_of(values: NDArray[Any]) -> Flags:
    """Marks the first entry of each run of equal values."""
    return np.concatenate([np.ones(len(values[:1]), bool), values[1:] != values[:-1]])


def runs_of(values: Integers) -> list[slice]:
    """Where each run of equal values lies."""
    starts = np.flatnonzero(first_of(values)).tolist()
    return [slice(start, end) for start, end in zip(starts, [*starts[1:], len(values)], strict=False)]


def sums_by_side(side: Integers, group: NDArray[Any], values: NDArray[Any], groups: int) -> Floats:
    """The sums of `values`, with a row for each of the two sides and a column for each group."""
    return np.bincount(side * groups + group, values, 2 * groups).astype(float, copy=False).reshape(2, -1)


class Groups:
    """Entries that each have the number of a group, to be summed many times."""

    def __init__(self, group: Integers, count: int) -> None:
        self._group, self._count = group, count
        # `bincount` is at its slowest on long runs of one number, where `reduceat` is at its fastest.
        is_in_order = len(group) > 0 and (group[1:] >= group[:-1]).all()
        self._starts = np.flatnonzero(first_of(group)) if is_in_order else None

    def sums(self, values: NDArray[Any]) -> Floats:
        if self._starts is None:
            return np.bincount(self._group, values, self._count).astype(float)
        sums = np.zeros(self._count)
        sums[self._group[self._starts]] = np.add.reduceat(values, self._starts, dtype=float)
        return sums
