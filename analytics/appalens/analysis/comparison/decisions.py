"""The two sides' decisions, as queries/compare/decisions.sql gives them, in the arrays that figures need."""

from __future__ import annotations

import numpy as np
import polars as pl

from appalens.analysis.stats.arrays import order_of, sums_by
from appalens.analysis.stats.depth import Flags, Integers, Reach, first_of
from appalens.analysis.stats.rates import Floats
from appalens.analysis.stats.uses import Checks


class Decisions:
    """The chosen decisions of both sides, in order of tool, conversation, side and depth.

    Conversations and tools are numbered from 1; 0 stands for an unknown one. A pair is a conversation and
    a tool that it called; a stint is a conversation on one side. Sums have a row for each side.
    """

    def __init__(self, rows: pl.DataFrame) -> None:
        self._rows = rows
        self.tools, tool = _numbered(rows["tool"])
        names, conversation = _numbered(rows["conversation"])
        self.conversations = len(names) + 1
        self._all_stints = conversation * 2 + rows["side"].to_numpy()
        self._all_tools, depth = tool, rows["depth"].fill_null(0).cast(pl.Int64).to_numpy()

        self._as_made = order_of(self._all_stints * (depth.max() + 1) + depth)
        chosen = self._as_made[rows["chosen"].to_numpy()[self._as_made]]
        self._order = order = chosen[order_of(tool[chosen])]
        self.stint, self.tool, self.depth = self._all_stints[order], tool[order], depth[order]
        self.conversation, self.side = self.stint >> 1, self.stint & 1
        self.after = self.side == 1

        opens_pair = first_of(self.conversation) | first_of(self.tool)
        self.pair_conversation, self.pair_tool = self.conversation[opens_pair], self.tool[opens_pair]
        self._side_and_pair = self.side * len(self.pair_tool) + np.cumsum(opens_pair) - 1

        # How far conversations reach is judged on all their checks, not just those of a chosen tool.
        reach = Reach.of(self._all_stints & 1, depth)
        common = reach.common_depths()
        self.is_depth_limited = common is not None
        if common is None:
            common = np.ones(depth.max() + 1, bool)
        self.common = common[self.depth]
        self.level = reach.within(common).level_weights(self.side, self.depth)

        self._flags: dict[tuple[str, bool], Flags] = {}
        self.allowed, self.denied = self.flags("allowed"), self.flags("denied")
        self.decided = self.allowed | self.denied
        # Where some denials lack their span, and so their kind, only decisions with a span count.
        has_span = self.flags("has_span")
        before, after = ~self.sides_with(self.denied & ~has_span) & has_span.any()
        self.kinded = self.decided & (has_span | np.where(self.after, after, before))

    def in_order(self) -> Checks:
        """Every check of a known conversation, chosen or not, in the order in which it was made."""
        unplaced = np.count_nonzero(self._all_stints < 2)
        order = self._as_made[unplaced:]
        stint = self._all_stints[order]
        return Checks(
            conversation=stint >> 1,
            side=stint & 1,
            tool=self._all_tools[order],
            allowed=self._column("allowed")[order],
            obstructed=self._column("obstructed")[order],
            stuck=self._column("stuck")[order],
            counted=self._column("chosen")[order],
        )

    def flags(self, column: str, *, unknown: bool = False) -> Flags:
        if (column, unknown) not in self._flags:
            self._flags[column, unknown] = self._column(column, unknown)[self._order]
        return self._flags[column, unknown]

    def seconds(self) -> Floats:
        """NaN where a decision has no duration."""
        return np.asarray(self._rows["duration_s"].to_numpy()[self._order])

    def by_conversation(self, flags: Flags, weights: Floats | None = None) -> Floats:
        chosen_weights = None if weights is None else weights[flags]
        sums = np.bincount(self.stint[flags], chosen_weights, 2 * self.conversations)
        return np.ascontiguousarray(sums.reshape(-1, 2).T, float)

    def by_pair(self, flags: Flags, weights: Floats | None = None) -> Floats:
        chosen_weights = None if weights is None else weights[flags]
        sums = np.bincount(self._side_and_pair[flags], chosen_weights, 2 * len(self.pair_tool))
        return sums.reshape(2, -1).astype(float, copy=False)

    def by_tool(self, by_pair: Floats | Flags) -> Floats:
        return sums_by(self.pair_tool, by_pair, len(self.tools) + 1)

    def sides_with(self, flags: Flags) -> Flags:
        return np.array([(flags & ~self.after).any(), (flags & self.after).any()])

    def _column(self, name: str, unknown: bool = False) -> Flags:
        return np.asarray(self._rows[name].fill_null(unknown).to_numpy())


def _numbered(column: pl.Series) -> tuple[list[str], Integers]:
    """The names in order, and for each row the number of its name."""
    coded = column.cast(pl.Categorical(pl.Categories.random()))
    names = coded.unique().drop_nulls().sort()
    number_of_code = np.zeros(len(names) + 1, np.intp)
    number_of_code[names.to_physical().to_numpy()] = np.arange(len(names)) + 1
    return names.to_list(), number_of_code[coded.to_physical().fill_null(len(names)).to_numpy()]
