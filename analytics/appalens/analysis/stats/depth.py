"""Sets two sides level in depth. A new policy has only young conversations, which have had less time to
slow down or to get stuck.

Arguments have one entry per check. `side` is 0 before and 1 after; `depth` is 0 where it is unknown.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from appalens.analysis.stats.rates import Floats

Integers = NDArray[np.intp]
Flags = NDArray[np.bool_]

ENOUGH_CONVERSATIONS = 20


@dataclass(frozen=True)
class Reach:
    """How many checks each side has at each known depth."""

    counts: Floats

    @classmethod
    def of(cls, side: Integers, depth: Integers) -> Reach:
        counts = np.bincount(depth * 2 + side, minlength=2 * depth.max(initial=0) + 2).reshape(-1, 2).T
        return cls(counts * (np.arange(counts.shape[1]) > 0).astype(float))

    def common_depths(self) -> Flags | None:
        """For each depth, whether enough conversations reach it on each side; None if none does."""
        enough = self.counts.min(axis=0) >= ENOUGH_CONVERSATIONS
        return np.asarray(enough) if enough.any() else None

    def within(self, depths: Flags) -> Reach:
        return Reach(self.counts * depths)

    @np.errstate(divide="ignore", invalid="ignore")
    def level_weights(self, side: Integers | int, depth: Integers) -> Floats:
        """Weights that give each exact depth, on both sides, the smaller of the two sides' counts.

        On each side they add up to the number of unweighted checks that would be as precise.
        """
        weights = np.nan_to_num(self.counts.min(axis=0) / self.counts)
        scale = (self.counts * weights).sum(axis=1) / (self.counts * weights**2).sum(axis=1)
        return np.asarray(np.nan_to_num(weights * scale[:, None]).T.ravel()[depth * 2 + side])


def stuck_steps(
    conversation: Integers, tool: Integers, depth: Integers, obstructed: Flags, allowed: Flags
) -> Floats:
    """+1 at each check that makes its conversation stuck, and -1 at each that frees it again.

    A conversation's checks of one tool lie together, in order of depth. A conversation is stuck while
    the latest obstructed or allowed check of any tool is an obstructed one.
    """
    rows = np.flatnonzero(obstructed | allowed)
    opened = state_changes(first_of(conversation[rows]) | first_of(tool[rows]), obstructed[rows])
    turns, opened = rows[opened != 0], opened[opened != 0]
    order = np.lexsort((depth[turns], conversation[turns]))
    turns, opened = turns[order], opened[order]

    running = np.cumsum(opened)
    starts = np.searchsorted(conversation[turns], conversation[turns])
    open_tools = running - (running - opened)[starts]
    steps = np.zeros(len(conversation))
    steps[turns] = state_changes(first_of(conversation[turns]), open_tools > 0)
    return steps


def first_of(group: Integers) -> Flags:
    """Marks the first entry of each run of equal numbers."""
    return np.concatenate([np.ones(len(group[:1]), bool), group[1:] != group[:-1]])


def state_changes(first: Flags, state: Flags) -> NDArray[np.int8]:
    """The change of `state` since the entry before, or since false at those marked `first`."""
    previous = np.roll(state, 1) & ~first
    return state.astype(np.int8) - previous.astype(np.int8)
