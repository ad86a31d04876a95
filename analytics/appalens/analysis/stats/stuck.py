"""The change of the stuck rate at one mix of tasks and at equal depth.

Uses of a tool are compared within groups of like tasks, and the groups are weighted alike on both sides.
Where one side's conversations run on for longer, and so have more chances to get stuck or to recover,
the later checks of that side weigh less.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from appalens.analysis.stats.changes import Difference, differences
from appalens.analysis.stats.depth import Integers, first_of, state_changes
from appalens.analysis.stats.rates import Floats, jackknife
from appalens.analysis.stats.tasks import precision
from appalens.analysis.stats.uses import Checks, Uses, uses_of

CLEARLY_SHORTER = 3.0  # the log-rank z from which the sides are set level in length
LONGEST_FOLLOW_UP = 1024  # checks further from a use's start count as this far
# The groups are found in the same data, and never match tasks exactly. Without this allowance, false
# alarms in tests/support/simulation.py reach 7% where the mix shifts.
ERROR_ALLOWANCE = 1.1


@dataclass(frozen=True)
class AdjustedStuck:
    change: Difference
    unmatched: float = 0.0  # the share of conversations after that are stuck where before has nothing like it


def adjusted_stuck(checks: Checks) -> AdjustedStuck:
    """`checks` must hold counted checks of both sides."""
    uses = uses_of(checks)
    groups = _Groups(checks, uses)
    if not groups.weights.any():
        return AdjustedStuck(Difference())

    stuck = uses.stuck.astype(float)
    follow_up = _FollowUp(checks, uses)
    if abs(follow_up.log_rank_z()) < CLEARLY_SHORTER:
        counted = stuck
        change = groups.change(counted)
    else:
        # A conversation that ends on a block was cut off or gave up. The interval holds both readings.
        counted = stuck * follow_up.weight_of_last_block()
        readings = groups.change(counted), groups.change(follow_up.stuck_if_cut())
        smaller, larger = sorted(readings, key=lambda reading: abs(reading.change or 0))
        change = smaller.covering(larger)
    left_out = uses.stuck & (groups.side == 1) & ((counted == 0) | (groups.weights[uses.group] == 0))
    return AdjustedStuck(change, float(left_out.sum() / groups.present[1].sum()))


class _Groups:
    """The groups of like uses, with the weight that each has on both sides."""

    def __init__(self, checks: Checks, uses: Uses) -> None:
        self.side, self.conversation = checks.side[uses.start], checks.conversation[uses.start]
        self.number, self.count = uses.group, uses.group.max() + 1
        self.present = np.zeros((2, self.conversation.max() + 1))
        self.present[self.side, self.conversation] = 1
        self.sizes = self._by_side(np.ones(len(uses.start)))
        self.weights = precision(self.sizes)

    def change(self, stuck: Floats) -> Difference:
        """The change of the share of stuck conversations, from how stuck each use is."""
        present = self.present
        per_conversation = self.weights * (1 / present.sum(axis=1)).sum()
        influence = per_conversation / np.maximum(self.sizes, 1)
        sums = self._by_side(stuck)
        values = np.clip((influence * sums).sum(axis=1), 0, 1)
        # Against the mean of both sides, as a small group's own mean would hide its noise.
        residuals = stuck - (sums.sum(axis=0) / self.sizes.sum(axis=0))[self.number]
        pulls = ERROR_ALLOWANCE * influence[self.side, self.number] * residuals
        whole = np.zeros(present.shape[1], np.intp)
        rates = []
        for side in (0, 1):
            own = self.side == side
            shifts = -np.bincount(self.conversation[own], pulls[own], present.shape[1]).astype(float)
            rates.append(jackknife(whole, values[[side]], shifts, present[side], present[side] > 0))
        return differences(whole, rates[0], rates[1], present)[0]

    def _by_side(self, values: Floats) -> Floats:
        sums = np.bincount(self.side * self.count + self.number, values, 2 * self.count)
        return sums.astype(float).reshape(2, -1)


class _FollowUp:
    """How far conversations run on after a use begins, for the groups in which any use met a block.

    That is judged only by where they end after an allowed check. An agent that gives up at a block has
    not had less time, and to count it so would hide the very change that made it give up.
    """

    def __init__(self, checks: Checks, uses: Uses) -> None:
        self._checks, self._uses = checks, uses
        blocked_groups = np.unique(uses.group[uses.check_use[checks.obstructed[uses.check_position]]])
        line_of_group = np.zeros(uses.group.max() + 1, np.intp)  # line 0 takes the groups without a block
        line_of_group[blocked_groups] = np.arange(len(blocked_groups)) + 1
        self._line = line_of_group[uses.group]
        every = np.arange(len(uses.start))
        self._shape = (2, len(blocked_groups) + 1, int(self._distance(every, uses.end).max()) + 1)

        # Each count is by side, line, and distance from the use's start.
        reached = np.cumsum(self._count(every, uses.end)[..., ::-1], axis=2)[..., ::-1]
        ends_well = checks.allowed[uses.end]
        refused = ~checks.allowed[uses.check_position] & (uses.check_position != uses.end[uses.check_use])
        self._ended = self._count(every[ends_well], uses.end[ends_well])
        could_end = (
            reached
            - self._count(every[~ends_well], uses.end[~ends_well])
            - self._count(uses.check_use[refused], uses.check_position[refused])
        )
        self._could_end = np.maximum(could_end, self._ended)

    @np.errstate(divide="ignore", invalid="ignore")
    def log_rank_z(self) -> float:
        """How clearly the conversations after end sooner than those before, within groups."""
        ended, could_end = self._ended[:, 1:], self._could_end[:, 1:]
        everyone, endings = could_end.sum(axis=0), ended.sum(axis=0)
        share = could_end[1] / everyone
        variance = endings * share * (1 - share) * (everyone - endings) / np.maximum(everyone - 1, 1)
        return float(np.nan_to_num(np.nansum(ended[1] - endings * share) / np.sqrt(np.nansum(variance))))

    def weight_of_last_block(self) -> Floats:
        """For each use, the weight of the check from which it stayed stuck."""
        uses = self._uses
        return self._weights(np.arange(len(uses.start)), np.where(uses.stuck, uses.stuck_from, uses.start))

    def stuck_if_cut(self) -> Floats:
        """For each use, its chance of being stuck had it been cut off as the other side's were."""
        checks, uses = self._checks, self._uses
        telling = checks.obstructed[uses.check_position] | checks.allowed[uses.check_position]
        use, position = uses.check_use[telling], uses.check_position[telling]
        steps = state_changes(first_of(use), checks.obstructed[position])
        return np.bincount(use, steps * self._weights(use, position), len(uses.start)).astype(float)

    @np.errstate(divide="ignore", invalid="ignore")
    def _weights(self, use: Integers, position: Integers) -> Floats:
        """The chance of getting so far on the side where that is rarer, over that on the use's own."""
        goes_on = 1 - self._ended / self._could_end
        ratio = goes_on[1] / goes_on[0]
        ratio[np.isnan(ratio)] = 1
        reach = np.ones_like(ratio)
        reach[:, 1:] = np.cumprod(ratio, axis=1)[:, :-1]
        weights = np.nan_to_num(np.minimum(1, [reach, 1 / reach]))
        return np.asarray(weights[self._cell(use, position)])

    def _count(self, use: Integers, position: Integers) -> Floats:
        cells = np.ravel_multi_index(self._cell(use, position), self._shape)
        return np.bincount(cells, minlength=int(np.prod(self._shape))).reshape(self._shape).astype(float)

    def _cell(self, use: Integers, position: Integers) -> tuple[Integers, Integers, Integers]:
        return self._checks.side[position], self._line[use], self._distance(use, position)

    def _distance(self, use: Integers, position: Integers) -> Integers:
        return (position - self._uses.start[use]).clip(max=LONGEST_FOLLOW_UP)
