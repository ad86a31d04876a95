"""Turns checks into uses. A use is all the checks of one tool in one conversation on one side, for as long
as the conversation looks like the same task.

Retries add no use, so nothing that is counted in uses grows because an agent was blocked.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from appalens.analysis.stats.depth import Flags, Integers, first_of
from appalens.analysis.stats.tasks import Traits, like_tasks

NEVER = np.iinfo(np.int32).max  # a position that no check has
MOST_MARKERS = 64
LEAST_UNPROMPTED = 0.2  # of a marker's first tries come before any block
_LATE_CALLS = np.array([2, 3, 4, 6, 8, 12, 16, 24, 32, 64, 128, 256])


@dataclass(frozen=True)
class Checks:
    """One entry per check, in order of conversation, side and depth. Tools are numbered from 0."""

    conversation: Integers
    side: Integers  # 0 before, 1 after
    tool: Integers
    allowed: Flags
    obstructed: Flags  # blocked, or undeclared
    stuck: Flags
    counted: Flags  # false for a check that only shows what its conversation did, as under a tool filter


@dataclass(frozen=True)
class Uses:
    """The uses that could have left their conversation stuck. Positions index `Checks`."""

    start: Integers  # the position of the first check
    end: Integers  # that of the conversation's last check on this side, of any tool
    stuck_from: Integers  # that of the first block which was never lifted, or NEVER
    group: Integers  # uses of one tool in like tasks share a number, from 0
    check_position: Integers  # every check of these uses, in order within each
    check_use: Integers

    @property
    def stuck(self) -> Flags:
        return np.asarray(self.stuck_from < NEVER)


def uses_of(checks: Checks) -> Uses:
    """The counted uses of each conversation, up to the first that stays stuck. What an agent turns to
    after that is left out, and each stuck conversation has exactly one stuck use."""
    history = _History(checks)
    # A stage ends where the conversation has tried a new marker. Stages of like tasks are joined again.
    position = history.by_tool[checks.counted[history.by_tool]]
    opens_tool = first_of(checks.tool[position]) | first_of(history.stint[position])
    follows_allowed = np.roll(checks.allowed[position], 1)
    opens_stage = opens_tool | (first_of(history.markers_tried[position]) & follows_allowed)
    stage = np.cumsum(opens_stage) - 1
    start, stuck_from = position[opens_stage], _first(position, stage, checks.stuck)
    first_try = position[opens_tool][np.cumsum(opens_tool) - 1][opens_stage]
    first_stuck = history.least_per_stint(start[stuck_from < NEVER])
    at_risk = np.flatnonzero(start <= first_stuck[history.stint[start]])

    group, groups = np.full(len(start), -1), 0
    for stages in np.split(at_risk, np.flatnonzero(first_of(checks.tool[start[at_risk]]))[1:]):
        stuck = stuck_from[stages] < NEVER
        tasks = [np.arange(len(stages))]
        if stuck.any():
            traits = history.traits(start[stages], first_try[stages])
            tasks = like_tasks(traits, checks.side[start[stages]] == 1, stuck)
        for task in tasks:
            group[stages[task]] = groups
            groups += 1

    kept = group[stage] >= 0
    position, check_group = position[kept], group[stage][kept]
    opens_use = opens_tool[kept] | first_of(check_group)
    use, start = np.cumsum(opens_use) - 1, position[opens_use]
    return Uses(
        start=start,
        end=history.stint_end[history.stint[start]],
        stuck_from=_first(position, use, checks.stuck),
        group=check_group[opens_use],
        check_position=position,
        check_use=use,
    )


class _History:
    """What each conversation had done by each of its checks. A stint is a conversation on one side.

    Markers are the commonest tools that can tell one task from another. A tool that is nearly always
    first tried after a block may be an answer to it, and is none.
    """

    def __init__(self, checks: Checks) -> None:
        opens_stint = first_of(checks.conversation * 2 + checks.side)
        self.stint = np.cumsum(opens_stint) - 1
        stint_start = np.flatnonzero(opens_stint)
        self.stint_end = np.append(stint_start[1:], len(opens_stint)) - 1
        # A stable sort of small integers takes linear time.
        self.by_tool = np.argsort(checks.tool.astype(np.min_scalar_type(checks.tool.max())), kind="stable")

        is_retry = ~opens_stint & ~first_of(checks.tool) & ~np.roll(checks.allowed, 1)
        calls = np.cumsum(~is_retry)
        self._call = calls - calls[stint_start][self.stint] + 1

        tries = self.by_tool[first_of(checks.tool[self.by_tool]) | first_of(self.stint[self.by_tool])]
        first_block = self.least_per_stint(np.flatnonzero(checks.obstructed))
        stints = np.bincount(checks.tool[tries])
        unprompted = np.bincount(checks.tool[tries], tries <= first_block[self.stint[tries]])
        markers = np.flatnonzero(unprompted > LEAST_UNPROMPTED * stints)
        markers = np.sort(markers[np.argsort(-stints[markers], kind="stable")[:MOST_MARKERS]])
        tries = tries[np.isin(checks.tool[tries], markers)]
        self._markers, self._tool = markers, checks.tool
        self._marker_tried_at = np.full((len(stint_start), len(markers)), NEVER, np.int32)
        self._marker_tried_at[self.stint[tries], np.searchsorted(markers, checks.tool[tries])] = tries
        self.markers_tried = np.cumsum(np.bincount(tries, minlength=len(opens_stint)))

    def traits(self, start: Integers, first_try: Integers) -> Traits:
        """Of one tool's stages: the other markers tried before each, and how late its first try came."""
        others = self._markers != self._tool[start[0]]
        tried = self._marker_tried_at[:, others][self.stint[start]] < start[:, None]
        late = self._call[first_try, None] > _LATE_CALLS
        # A remedy can put a call in, so a later call alone does not make another task.
        is_lateness = np.arange(tried.shape[1] + late.shape[1]) >= tried.shape[1]
        return Traits(np.hstack([tried, late]), needs_both_sides=is_lateness)

    def least_per_stint(self, positions: Integers) -> Integers:
        least = np.full(len(self.stint_end), NEVER)
        np.minimum.at(least, self.stint[positions], positions)
        return least


def _first(position: Integers, owner: Integers, flags: Flags) -> Integers:
    """For each owner, the first of its positions that is flagged, or NEVER."""
    flagged = flags[position]
    first = np.full(owner[-1] + 1, NEVER)
    np.minimum.at(first, owner[flagged], position[flagged])
    return first
