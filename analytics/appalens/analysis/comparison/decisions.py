"""The two sides' decisions, as queries/compare/decisions.sql gives them, in the arrays that figures need."""

from __future__ import annotations

import numpy as np
import polars as pl

from appalens.analysis.stats.depth import Flags, Integers, common_depths, first_of, level_weights
from appalens.analysis.stats.rates import Floats
from appalens.analysis.stats.uses import Checks


class Decisions:
    """The chosen decisions of both sides, in order of conversation, tool, side and depth.

    Conversations and tools are numbered from 1; 0 stands for an unknown one. A pair is a conversation and
    a tool that it called; a stint is a conversation on one side. Sums have a row for each side.
    """

    def __init__(self, rows: pl.DataFrame) -> None:
        self.tools: list[str] = rows["tool"].drop_nulls().unique().sort().to_list()
        names = rows["conversation"].drop_nulls().unique().sort()
        self.conversations = len(names) + 1
        side, depth = _integers(rows["side"]), _integers(rows["depth"].fill_null(0))
        conversation = _numbered(rows["conversation"], names)
        tool = _numbered(rows["tool"], pl.Series(self.tools, dtype=pl.String))
        self._rows = rows.with_columns(side=side, depth=depth, conversation=conversation, tool=tool)

        pair = conversation * (len(self.tools) + 1) + tool
        order = np.argsort((pair * 2 + side) * (depth.max() + 1) + depth)
        self._order = order = order[rows["chosen"].to_numpy()[order]]
        self.side, self.depth = side[order], depth[order]
        self.conversation, self.tool = conversation[order], tool[order]
        self.after = self.side == 1
        self.stint = self.conversation * 2 + self.side

        opens_pair = first_of(pair[order])
        self.pair_conversation, self.pair_tool = self.conversation[opens_pair], self.tool[opens_pair]
        self._pair_and_side = (np.cumsum(opens_pair) - 1) * 2 + self.side

        # How far conversations reach is judged on all their checks, not just those of a chosen tool.
        common = common_depths(side, depth)
        self.is_depth_limited = common is not None
        if common is None:
            common = np.ones(len(side), bool)
        self.common = common[order]
        self.level = level_weights(side, np.where(common, depth, 0))[order]

        self.allowed, self.denied = self.flags("allowed"), self.flags("denied")
        self.decided = self.allowed | self.denied
        # Where some denials lack their span, and so their kind, only decisions with a span count.
        has_span = self.flags("has_span")
        complete = ~self.sides_with(self.denied & ~has_span) & has_span.any()
        self.kinded = self.decided & (has_span | complete[self.side])

    def in_order(self) -> Checks:
        """Every check of a known conversation, chosen or not, in the order in which it was made."""
        rows = self._rows
        conversation, side, depth = (_integers(rows[name]) for name in ("conversation", "side", "depth"))
        order = np.argsort((conversation * 2 + side) * (depth.max() + 1) + depth)
        order = order[conversation[order] > 0]

        def flags(column: str) -> Flags:
            return np.asarray(rows[column].fill_null(False).to_numpy()[order])

        return Checks(
            conversation=conversation[order],
            side=side[order],
            tool=_integers(rows["tool"])[order],
            allowed=flags("allowed"),
            obstructed=flags("obstructed"),
            stuck=flags("stuck"),
            counted=flags("chosen"),
        )

    def flags(self, column: str, *, unknown: bool = False) -> Flags:
        return np.asarray(self._rows[column].fill_null(unknown).to_numpy()[self._order])

    def seconds(self) -> Floats:
        """NaN where a decision has no duration."""
        return np.asarray(self._rows["duration_s"].to_numpy()[self._order])

    def by_conversation(self, values: Floats | Flags) -> Floats:
        return _by_side(self.stint, values, self.conversations)

    def by_pair(self, flags: Flags, weights: Floats | Flags | None = None) -> Floats:
        rows = np.flatnonzero(flags)
        chosen_weights = None if weights is None else weights[rows]
        return _by_side(self._pair_and_side[rows], chosen_weights, len(self.pair_tool))

    def by_tool(self, by_pair: Floats) -> Floats:
        return np.array([np.bincount(self.pair_tool, row, len(self.tools) + 1) for row in by_pair])

    def sides_with(self, flags: Flags) -> Flags:
        return np.array([(flags & ~self.after).any(), (flags & self.after).any()])


def _numbered(column: pl.Series, names: pl.Series) -> Integers:
    return _integers((column.cast(pl.Enum(names)).to_physical().cast(pl.Int64) + 1).fill_null(0))


def _integers(column: pl.Series) -> Integers:
    return column.to_numpy().astype(np.intp, copy=False)


def _by_side(index: Integers, values: Floats | Flags | None, count: int) -> Floats:
    return np.ascontiguousarray(np.bincount(index, values, 2 * count).reshape(-1, 2).T, float)
