"""Sorts the checks of one action into like tasks, by what their conversations had done before.

The same action is safe in one task and blocked in another: a write after a web search, say. An action is a
tool or, where the event log names the rule that decided, a tool under one rule.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from appalens.analysis.stats.arrays import Flags, Floats, Integers, first_of, runs_of
from appalens.analysis.stats.strata import precision

MOST_MARKERS = 64
LEAST_UNPROMPTED = 0.2  # of a marker's first tries come before any block
NOTABLE_BIAS = 0.3  # in standard errors of the change
LEAST_KEPT = 0.2  # of a group's precision: a trait that all but names the side marks no task
FEWEST_ON_A_SIDE = 3
MOST_SPLITS = 10  # from the whole to any one group

Bits = NDArray[np.uint64]
_ROUNDING = 1e-6  # what is left of weighted sums that should cancel

# These have a row for each value of a byte, and a column for each trait that it settles.
_BYTE_VALUES = np.arange(256)[:, None]
_HAS_MARKER = (_BYTE_VALUES >> np.arange(8) & 1).astype(float)
_IS_LATER = (np.array([-1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 64, 128, 254]) < _BYTE_VALUES).astype(float)


def markers_tried(stint: Integers, action: Integers, obstructed: Flags, by_action: Integers) -> Bits:
    """For each check, a bit for each other marker that its conversation had tried before.

    The checks are in the order in which they were made, and `by_action` sorts them by action. Markers are
    the commonest actions. One that is nearly always first tried after a block may be an answer to that
    block, and is no marker.
    """
    first_tries = by_action[first_of(action[by_action]) | first_of(stint[by_action])]
    is_unprompted = sum_so_far(stint, obstructed.astype(np.intp))[first_tries] == 0
    tries = np.bincount(action[first_tries])
    markers = np.flatnonzero(np.bincount(action[first_tries], is_unprompted) > LEAST_UNPROMPTED * tries)
    markers = markers[np.argsort(-tries[markers], kind="stable")[:MOST_MARKERS]]
    bit_of_action = np.zeros(len(tries), np.uint64)
    bit_of_action[markers] = np.uint64(1) << np.arange(len(markers), dtype=np.uint64)
    new_bits = np.zeros(len(action), np.uint64)
    new_bits[first_tries] = bit_of_action[action[first_tries]]
    return np.asarray(sum_so_far(stint, new_bits) & ~bit_of_action[action], np.uint64)


def sum_so_far(stint: Integers, values: NDArray[Any]) -> NDArray[Any]:
    """For each entry, the sum of the earlier entries of its stint."""
    earlier = np.cumsum(values) - values
    starts = np.flatnonzero(first_of(stint))
    return np.asarray(earlier - np.repeat(earlier[starts], np.diff(starts, append=len(stint))))


class History(NamedTuple):
    """What came before each of some checks, which are in order of action."""

    action: Integers
    side: Integers
    tried: Bits  # from `markers_tried`
    call: Integers  # which call of its conversation this is, without the retries

    def only(self, rows: Flags | Integers | slice) -> History:
        return History(self.action[rows], self.side[rows], self.tried[rows], self.call[rows])


def like_tasks(history: History, outcomes: Sequence[Flags], weights: Floats) -> Integers:
    """For each check, the number of its group. Within a group, no trait both differs between the sides and
    foretells one of the outcomes. Where the traffic did not change, an action is usually one group."""
    traits = _Traits(history, outcomes, weights)
    group, groups = np.zeros(len(weights), np.intp), 0
    for run in runs_of(history.action):
        rows = np.arange(run.start, run.stop)
        pending = [(rows, traits.sums(rows), 0)]
        while pending:
            rows, sums, splits = pending.pop()
            trait = _most_misleading(sums) if splits < MOST_SPLITS else None
            if trait is None:
                group[rows] = groups
                groups += 1
                continue
            holds = traits.holds(trait, rows)
            fewer, more = sorted((rows[holds], rows[~holds]), key=len)
            sums_of_fewer = traits.sums(fewer)
            pending += [(fewer, sums_of_fewer, splits + 1), (more, sums - sums_of_fewer, splits + 1)]
    return group


class _Traits:
    """Yes-or-no facts about each check. The first always holds, the next say how late the check came, and the
    rest whether a marker was tried. One byte settles each, so checks are summed by the values of bytes."""

    def __init__(self, history: History, outcomes: Sequence[Flags], weights: Floats) -> None:
        marker_bytes = (int(history.tried.max(initial=0)).bit_length() + 7) // 8
        tried = history.tried.astype("<u8", copy=False).view(np.uint8).reshape(-1, 8)
        self._bytes = [
            history.call.clip(max=255).astype(np.uint8),
            *np.array(tried.T[:marker_bytes], order="C"),
        ]
        self._tables = [_IS_LATER, *[_HAS_MARKER] * marker_bytes]
        self._by_trait = [
            (byte, column > 0)
            for byte, table in zip(self._bytes, self._tables, strict=True)
            for column in table.T
        ]
        # A check's kind has a bit for each outcome, and one for its side.
        kind = sum(flags.view(np.uint8) << bit for bit, flags in enumerate([history.side == 1, *outcomes]))
        self._kind, self._weights = np.asarray(kind, np.uint8), weights
        bits = np.arange(2 << len(outcomes)) >> np.arange(len(outcomes) + 1)[:, None] & 1
        counted_as = np.vstack([np.ones_like(bits[0]), bits[1:]])
        self._kinds_to_sum = (counted_as[:, None] * np.array([1 - bits[0], bits[0]])).astype(float)

    def holds(self, trait: int, rows: Integers) -> Flags:
        byte, holds_for_value = self._by_trait[trait]
        return np.asarray(holds_for_value[byte[rows]])

    def sums(self, rows: Integers) -> Floats:
        """By outcome, side and trait. Before the outcomes comes the sum of all checks."""
        offsets, weights = self._kind[rows].astype(np.intp) * 256, self._weights[rows]
        size = self._kinds_to_sum.shape[2] * 256
        by_kind = [
            np.bincount(offsets + byte[rows], weights, size).reshape(-1, 256) @ table
            for byte, table in zip(self._bytes, self._tables, strict=True)
        ]
        return np.asarray(self._kinds_to_sum @ np.hstack(by_kind))


@np.errstate(divide="ignore", invalid="ignore")
def _most_misleading(sums: Floats) -> int | None:
    """The trait that would bias the change of some outcome most if it were ignored; None if none matters.

    The bias is the trait's shift between the sides times its effect within them, so a change that the
    policy made on the whole of one side is never put down to a trait.
    """
    sums = np.where(sums > _ROUNDING, sums, 0)
    with_trait, hits_with_trait = sums[0], sums[1:]
    checks, hits = with_trait[:, :1], hits_with_trait[:, :, :1]
    share, without = with_trait / checks, checks - with_trait
    spread = (hits * (1 - hits / checks)).sum(axis=1) / checks.sum()
    effect = (hits_with_trait - share * hits).sum(axis=1) / (share * without).sum(axis=0)
    biases = np.abs((share[1] - share[0]) * effect) / np.sqrt(spread * (1 / checks).sum())
    bias = np.where(spread > _ROUNDING, biases, 0).max(axis=0)
    kept = (precision(with_trait) + precision(without)) / precision(checks)
    # A remedy can put a call in, so a later call alone does not make another task.
    is_lateness = np.arange(len(bias)) < _IS_LATER.shape[1]
    on_both_sides = np.minimum(with_trait, without).min(axis=0) >= FEWEST_ON_A_SIDE
    divides = (share * without).sum(axis=0) > _ROUNDING
    usable = divides & (kept >= LEAST_KEPT) & (on_both_sides | ~is_lateness) & (bias >= NOTABLE_BIAS)
    return int(np.argmax(np.where(usable, bias, 0))) if usable.any() else None
