"""The change of the stuck rate, like for like.

The unit is a use: all the checks of one action in one conversation on one side, for as long as the
conversation looks like the same task. Retries add no use, so the count of uses does not grow because an
agent was blocked. Where one side's conversations run on for longer, and so have more chances to get stuck
or to recover, the later checks of that side weigh less.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from appalens.analysis.stats.arrays import Flags, Floats, Integers, first_of, sums_by_side
from appalens.analysis.stats.changes import Difference
from appalens.analysis.stats.strata import Strata, weighted_changes
from appalens.analysis.stats.tasks import History, like_tasks

NEVER = np.iinfo(np.int32).max  # a depth that no check has
CLEARLY_SHORTER = 3.0  # the log-rank z from which the sides are set level in length
LONGEST_FOLLOW_UP = 1024  # checks further from a use's start count as this far


@dataclass(frozen=True)
class Checks:
    """One entry per check, in order of action, conversation, side and depth."""

    history: History
    conversation: Integers
    weight: Floats  # for the time at which it ran
    depth: Integers
    allowed: Flags
    stuck: Flags
    blocked_until: Integers  # of a block, the depth of the check that ended it, or NEVER; else 0
    last_depth: Integers  # of its conversation on this side
    ends_well: Flags  # whether that last check was allowed


@dataclass(frozen=True)
class AdjustedStuck:
    change: Difference
    unmatched: float = 0.0  # the share of conversations after that are stuck where before has nothing like it


def adjusted_stuck(checks: Checks) -> AdjustedStuck:
    uses = _Uses(checks)
    side, conversation, weight = uses.side, checks.conversation[uses.start], checks.weight[uses.start]
    count = int(conversation.max()) + 1
    present = np.zeros((2, count))
    np.maximum.at(present, (side, conversation), weight)
    strata = Strata(side, uses.group, weight)
    if not strata.weights.any():
        return AdjustedStuck(Difference())

    def change_of(stuck: Floats) -> Difference:
        """The change of the share of stuck conversations, from how stuck each use is."""
        rates, pulls = strata.weigh(weight * stuck)
        scale = (1 / present.sum(axis=1)).sum()
        values = scale * rates.sum(axis=1, keepdims=True)
        by_conversation = scale * sums_by_side(side, conversation, pulls, count)
        return weighted_changes(np.zeros(count, np.intp), values, by_conversation, present)[0]

    counted, follow_up = uses.stuck.astype(float), _FollowUp(checks, uses)
    if abs(follow_up.log_rank_z()) < CLEARLY_SHORTER:
        change = change_of(counted)
    else:
        # A conversation that ends on a block was cut off or gave up. The interval holds both readings.
        counted *= follow_up.weight_of_last_block()
        readings = change_of(counted), change_of(follow_up.stuck_if_cut())
        smaller, larger = sorted(readings, key=lambda reading: abs(reading.change or 0))
        change = smaller.covering(larger)
    left_out = uses.stuck & (side == 1) & ((counted == 0) | ~strata.is_matched)
    return AdjustedStuck(change, float(weight[left_out].sum() / present[1].sum()))


class _Uses:
    """The uses of each conversation, up to the first that stays stuck. What an agent turns to after that is
    left out, so each stuck conversation has exactly one stuck use."""

    def __init__(self, checks: Checks) -> None:
        history = checks.history
        stint = checks.conversation * 2 + history.side
        opens_action = first_of(history.action) | first_of(stint)
        runs_before = np.cumsum(opens_action) * (NEVER + 1)  # so that no maximum carries over to the next run
        is_blocked = np.maximum.accumulate(checks.blocked_until + runs_before) - runs_before > checks.depth

        # A stage ends where the conversation has tried a new marker. Stages of like tasks are joined again.
        opens_stage = opens_action | (first_of(history.tried) & np.roll(checks.allowed & ~is_blocked, 1))
        start = np.flatnonzero(opens_stage)
        stuck = np.logical_or.reduceat(checks.stuck, start)
        first_stuck = np.full(stint.max() + 1, NEVER)
        np.minimum.at(first_stuck, stint[start[stuck]], checks.depth[start[stuck]])
        at_risk = checks.depth[start] <= first_stuck[stint[start]]
        first_try = np.flatnonzero(opens_action)[np.cumsum(opens_action[start]) - 1][at_risk]
        start = start[at_risk]
        stages = history.only(start)._replace(call=history.call[first_try])
        group_of_stage = like_tasks(stages, [stuck[at_risk]], checks.weight[start])

        self.check = np.flatnonzero(at_risk[np.cumsum(opens_stage) - 1])  # every check of these uses
        group = group_of_stage[np.cumsum(opens_stage[self.check]) - 1]
        opens_use = opens_action[self.check] | first_of(group)
        self.use_of_check = np.cumsum(opens_use) - 1
        self.start, self.group = self.check[opens_use], group[opens_use]
        self.side = history.side[self.start]
        stuck_depths = np.where(checks.stuck, checks.depth, NEVER)[self.check]
        self.stuck_from = np.minimum.reduceat(stuck_depths, np.flatnonzero(opens_use))
        self.stuck = self.stuck_from < NEVER
        # 1 at each check that begins a block, and -1 at each that ends one.
        blocked = is_blocked[self.check]
        self.steps = blocked.astype(np.int8) - (np.roll(blocked, 1) & ~opens_use)


class _FollowUp:
    """How far conversations run on after a use begins, for the groups in which any use met a block.

    That is judged only by where they end after an allowed check. An agent that gives up at a block has
    not had less time, and to count it so would hide the very change that made it give up.
    """

    def __init__(self, checks: Checks, uses: _Uses) -> None:
        self._uses, self._depth, self._first_depth = uses, checks.depth[uses.check], checks.depth[uses.start]
        blocked_groups = np.unique(uses.group[uses.use_of_check[uses.steps > 0]])
        line_of_group = np.zeros(uses.group.max() + 1, np.intp)  # line 0 takes the groups without a block
        line_of_group[blocked_groups] = np.arange(len(blocked_groups)) + 1
        self._line = line_of_group[uses.group]
        every, end = np.arange(len(uses.start)), checks.last_depth[uses.start]
        self._shape = (2, len(blocked_groups) + 1, int(self._distance(every, end).max()) + 1)

        # Each count is by side, line, and distance from the use's start.
        reached = np.cumsum(self._count(every, end)[..., ::-1], axis=2)[..., ::-1]
        ends_well = checks.ends_well[uses.start]
        stopped = ~checks.allowed[uses.check] & (self._depth != end[uses.use_of_check])
        self._ended = self._count(every[ends_well], end[ends_well])
        could_end = (
            reached
            - self._count(every[~ends_well], end[~ends_well])
            - self._count(uses.use_of_check[stopped], self._depth[stopped])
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
        return self._weights(
            np.arange(len(uses.start)), np.where(uses.stuck, uses.stuck_from, self._first_depth)
        )

    def stuck_if_cut(self) -> Floats:
        """For each use, its chance of being stuck had it been cut off as the other side's were."""
        uses = self._uses
        turns = np.flatnonzero(uses.steps)
        use = uses.use_of_check[turns]
        weighted_steps = uses.steps[turns] * self._weights(use, self._depth[turns])
        return np.bincount(use, weighted_steps, len(uses.start)).astype(float)

    @np.errstate(divide="ignore", invalid="ignore")
    def _weights(self, use: Integers, depth: Integers) -> Floats:
        """The chance of getting so far on the side where that is rarer, over that on the use's own."""
        goes_on = 1 - self._ended / self._could_end
        ratio = goes_on[1] / goes_on[0]
        ratio[np.isnan(ratio)] = 1
        reach = np.ones_like(ratio)
        reach[:, 1:] = np.cumprod(ratio, axis=1)[:, :-1]
        weights = np.nan_to_num(np.minimum(1, [reach, 1 / reach]))
        return np.asarray(weights[self._cell(use, depth)])

    def _count(self, use: Integers, depth: Integers) -> Floats:
        cells = np.ravel_multi_index(self._cell(use, depth), self._shape)
        return np.bincount(cells, minlength=int(np.prod(self._shape))).reshape(self._shape).astype(float)

    def _cell(self, use: Integers, depth: Integers) -> tuple[Integers, Integers, Integers]:
        return self._uses.side[use], self._line[use], self._distance(use, depth)

    def _distance(self, use: Integers, depth: Integers) -> Integers:
        return (depth - self._first_depth[use]).clip(max=LONGEST_FOLLOW_UP)
