"""The two sides' decisions, as queries/compare/decisions.sql gives them, in the arrays that figures need."""

from __future__ import annotations

from functools import cached_property

import numpy as np
import polars as pl

from appalens.analysis.stats.arrays import Flags, Floats, Integers, first_of, order_of, sums_by_side
from appalens.analysis.stats.calendar import calendar_of
from appalens.analysis.stats.strata import level_weights
from appalens.analysis.stats.tasks import History, like_tasks, markers_tried, sum_so_far

SLOW_FROM = 0.9  # the quantile above which a check counts as slow, to tell slow tasks from quick ones


class Decisions:
    """The chosen decisions of both sides, in order of action, conversation, side and depth.

    Conversations and tools are numbered from 1; 0 stands for an unknown one. A stint is a conversation on one
    side. An action is a tool under one rule. Sums have a row for each side.
    """

    def __init__(self, rows: pl.DataFrame) -> None:
        self._rows = rows
        self._flags: dict[tuple[str, bool], Flags] = {}
        self.tools, tool = _numbered(rows["tool"])
        names, conversation = _numbered(rows["conversation"])
        self.conversations = len(names) + 1
        side, depth = rows["side"].to_numpy().astype(np.intp), rows["depth"].fill_null(0).to_numpy()
        action = _actions(tool, _numbered(rows["rule"])[1], side) if rows["rule"].count() else tool

        # What a conversation did and how far it got is judged on all its checks, not just a chosen tool's.
        stint = conversation * 2 + side
        as_made = order_of(stint * (depth.max() + 1) + depth)
        stint, depth, action = stint[as_made], depth[as_made], action[as_made]
        allowed = self._column("allowed")[as_made]
        conversation, side = stint >> 1, stint & 1
        by_action = order_of(action)
        is_placed = conversation > 0
        is_retry = is_placed & ~first_of(stint) & ~first_of(action) & ~np.roll(allowed, 1)
        call = depth - sum_so_far(stint, is_retry.astype(np.intp)) - is_retry
        obstructed = self._column("obstructed")[as_made]
        tried = markers_tried(stint, action, obstructed, by_action)
        tried[~is_placed] = 0  # checks of no known conversation have no history
        last_check = np.zeros(2 * self.conversations, np.intp)
        last_check[stint] = np.arange(len(stint))
        self.last_depth, self.ends_well = depth[last_check], allowed[last_check]  # by stint
        self.checks_by_depth = sums_by_side(side, depth, is_placed, depth.max() + 1)

        share_of_conversation = 1 / np.bincount(stint)[stint]
        hour = rows["hour"].to_numpy()[as_made]
        self.calendar = calendar_of(side, hour, share_of_conversation)
        for_time = np.ones(len(side))
        if self.calendar.parts > 1:
            for_time = level_weights(side, self.calendar.part[hour], share_of_conversation)
        # A new policy has younger conversations. Longer ones may be its doing, so no late call is dropped.
        position = call.clip(max=call[side == 0].max())
        for_call = for_time * level_weights(side, position, for_time * ~is_retry)

        chosen = by_action[self._column("chosen")[as_made[by_action]]]
        self._order = as_made[chosen]
        self.stint, self.depth = stint[chosen], depth[chosen]
        self.conversation, self.side = self.stint >> 1, self.stint & 1
        self.tool, self.is_retry = tool[self._order], is_retry[chosen]
        self.history = History(action[chosen], self.side, tried[chosen], call[chosen])
        # These set the sides level in when they ran and, the second, also in how far conversations got.
        self.time_weights, self.weights = for_time[chosen], for_call[chosen]

        self.allowed, self.denied = allowed[chosen], self.flags("denied")
        self.decided = self.allowed | self.denied
        # Where some denials lack their span, and so their kind, only decisions with a span count.
        has_span = self.flags("has_span")
        kinds_are_known = ~self.sides_with(self.denied & ~has_span) & has_span.any()
        self.kinded = self.decided & (has_span | kinds_are_known[self.side])

    @cached_property
    def seconds(self) -> Floats:
        return self.numbers("duration_s")

    @cached_property
    def task(self) -> Integers:
        """For each decision, the number of its group of like tasks. All rates and times use these groups."""
        timed = self.seconds[~np.isnan(self.seconds)]
        is_slow = self.seconds > (np.quantile(timed, SLOW_FROM) if len(timed) else np.inf)
        outcomes = [self.flags("blocked"), self.flags("narrowing"), self.denied, self.flags("error"), is_slow]
        # Retries would let one stubborn agent decide which tasks are alike.
        return like_tasks(self.history, outcomes, self.weights * ~self.is_retry)

    def flags(self, column: str, *, unknown: bool = False) -> Flags:
        if (column, unknown) not in self._flags:
            self._flags[column, unknown] = self._column(column, unknown)[self._order]
        return self._flags[column, unknown]

    def numbers(self, column: str) -> Floats:
        """NaN where a decision has no value."""
        return np.asarray(self._rows[column].cast(pl.Float64).to_numpy()[self._order])

    def by_conversation(self, flags: Flags) -> Floats:
        counts = np.bincount(self.stint[flags], minlength=2 * self.conversations)
        return np.ascontiguousarray(counts.reshape(-1, 2).T, float)

    def sides_with(self, flags: Flags) -> Flags:
        return np.array([(flags & (self.side == side)).any() for side in (0, 1)])

    def _column(self, name: str, unknown: bool = False) -> Flags:
        return np.asarray(self._rows[name].fill_null(unknown).to_numpy())


def _actions(tool: Integers, rule: Integers, side: Integers) -> Integers:
    """Numbers each tool's rules, in order of tool. A rule that only one side has is part of the change, so
    its checks are compared with those of the tool's commonest rule."""
    _, first_check, action = np.unique(tool * (rule.max() + 1) + rule, return_index=True, return_inverse=True)
    shared_checks = sums_by_side(side, action, np.ones(len(side)), len(first_check)).min(axis=0)
    rarest_first = np.argsort(shared_checks, kind="stable")
    commonest = np.zeros(tool.max() + 1, np.intp)
    commonest[tool[first_check[rarest_first]]] = rarest_first
    return np.where(shared_checks[action] > 0, action, commonest[tool])


def _numbered(column: pl.Series) -> tuple[list[str], Integers]:
    """The names in order, and for each row the number of its name."""
    coded = column.cast(pl.Categorical(pl.Categories.random()))
    names = coded.unique().drop_nulls().sort()
    number_of_code = np.zeros(len(names) + 1, np.intp)
    number_of_code[names.to_physical().to_numpy()] = np.arange(len(names)) + 1
    return names.to_list(), number_of_code[coded.to_physical().fill_null(len(names)).to_numpy()]
