"""The figures that come from the two sides' decisions, as queries/compare/decisions.sql gives them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from appalens.analysis.comparison.figures import BAD_DIRECTIONS, Figure, explained, measured
from appalens.analysis.stats.changes import Change, rate_change, rate_changes
from appalens.analysis.stats.depth import Flags, Integers, common_depths, first_of, level_weights, stuck_steps
from appalens.analysis.stats.mix import split_change
from appalens.analysis.stats.quantiles import Sample, quantile_change
from appalens.analysis.stats.rates import Floats

NO_KINDS = "needs the kinds of denials, which only OpenAPPA's spans hold"
LOST = "lost records could hide enough stuck conversations to explain the change"
YOUNGER = "conversations are shorter on one side, and the change does not hold at equal depth"


class Decisions:
    """Both sides' decisions as arrays, in order of conversation, tool, side and depth.

    Conversations and tools are numbered from 1; 0 stands for an unknown one.
    """

    def __init__(self, rows: pl.DataFrame) -> None:
        self.tools: list[str] = rows["tool"].drop_nulls().unique().sort().to_list()
        names = rows["conversation"].drop_nulls().unique().sort()
        self.conversations = len(names) + 1
        side, depth = _integers(rows["side"]), _integers(rows["depth"].fill_null(0))
        conversation = _numbered(rows["conversation"], names)
        tool = _numbered(rows["tool"], pl.Series(self.tools, dtype=pl.String))
        pair = conversation * (len(self.tools) + 1) + tool
        order = np.argsort((pair * 2 + side) * (depth.max() + 1) + depth)
        order = order[rows["chosen"].to_numpy()[order]]
        self._rows, self._order = rows, order
        self.side, self.depth = side[order], depth[order]
        self.conversation, self.tool = conversation[order], tool[order]
        self.after = self.side == 1
        self.stint = self.conversation * 2 + self.side  # a conversation on one side

        # The conversation and the tool of each pair that occurs, and each decision's pair and side.
        first = first_of(pair[order])
        self._pairs = self.conversation[first], self.tool[first], (np.cumsum(first) - 1) * 2 + self.side

        # How far conversations reach is judged on all their checks, not just those of a chosen tool.
        common = common_depths(side, depth)
        self.is_depth_limited = common is not None
        common = np.ones(len(side), bool) if common is None else common
        self.common, self.level = common[order], level_weights(side, depth * common)[order]

        self.allowed, self.denied = self._flags("allowed"), self._flags("denied")
        self.decided = self.allowed | self.denied
        # Where some denials lack their span, and so their kind, only decisions with a span count.
        has_span = self._flags("has_span")
        complete = ~self._sides_with(self.denied & ~has_span) & has_span.any()
        self.kinded = self.decided & (has_span | complete[self.side])

    def families(self) -> list[Iterator[Figure]]:
        """The figures in groups that can be worked out side by side, the slowest first."""
        return [self.rates(), self.stuck_rates(), self.latencies()]

    def stuck_rates(self) -> Iterator[Figure]:
        placed = self.conversation > 0
        present, stuck, perhaps = (
            np.sign(self._by_conversation(placed & flags))
            for flags in (placed, self._flags("stuck"), self._flags("stuck", unknown=True))
        )
        known = self._sides_with(self._flags("has_span")) & (stuck.any(axis=1) | ~perhaps.any(axis=1))
        overall = measured(
            "stuck_rate", rate_change(stuck, present * known[:, None]), present, "conversations"
        )
        if not known.all():
            yield replace(overall, reason=NO_KINDS)
            yield Figure("stuck_rate_depth_adjusted", reason=NO_KINDS)
            return
        doubt = (perhaps - stuck).sum(axis=1) / np.maximum(present.sum(axis=1), 1)
        yield _doubted(overall, doubt)

        counted = placed & self.common
        obstructed, allowed = self._flags("obstructed") & counted, self.allowed & counted
        steps = stuck_steps(self.stint, self.tool, self.depth, obstructed, allowed)
        shallowest = np.full(2 * self.conversations, self.depth.max())
        np.minimum.at(shallowest, self.stint[counted], self.depth[counted])
        entries = counted & (self.depth == shallowest[self.stint])
        plain, level = (
            rate_change(self._by_conversation(steps * weights), self._by_conversation(entries * weights))
            for weights in (1, self.level)
        )
        figure = measured("stuck_rate_depth_adjusted", plain, self._by_conversation(entries), "conversations")
        yield _doubted(_guarded(figure, level), doubt)

    def rates(self) -> Iterator[Figure]:
        yield from self._rate("denial_rate", self.denied, self.decided, "decisions")
        yield from self._rate("error_rate", self._flags("error"), np.ones(len(self.side), bool), "checks")
        if (self._sides_with(self.kinded) == self._sides_with(self.decided)).all():
            yield from self._rate("block_rate", self._flags("blocked"), self.kinded, "decisions")
            yield from self._rate("narrowing_rate", self._flags("narrowing"), self.kinded, "decisions")
        else:
            by_kind = (metric for metric in BAD_DIRECTIONS if metric.startswith(("block_", "narrowing_")))
            yield from (Figure(metric, reason=NO_KINDS) for metric in by_kind)

    def latencies(self) -> Iterator[Figure]:
        seconds = self._rows["duration_s"].to_numpy()[self._order]
        timed = ~np.isnan(seconds)
        ordered = np.argsort(seconds)[: timed.sum()]
        after = self.after[ordered]
        sides = ordered[~after], ordered[after]
        level = level_weights(self.side, self.depth * timed)
        for metric, weights, unit in (
            ("p95_s", timed.astype(float), "check durations"),
            ("p95_depth_adjusted_s", level, "check durations at equal depths"),
        ):
            counted = (rows[weights[rows] > 0] for rows in sides)
            samples = (Sample(seconds[rows], self.conversation[rows], weights[rows]) for rows in counted)
            yield measured(metric, quantile_change(0.95, *samples), self._by_conversation(weights > 0), unit)

    def _rate(self, metric: str, events: Flags, trials: Flags, unit: str) -> Iterator[Figure]:
        """A rate overall, split by mix, and per tool."""
        sizes = self._by_conversation(trials)
        yield measured(metric, rate_change(self._by_conversation(events), sizes), sizes, unit)
        at_any_depth, plain, level = zip(self._by_pair(events), self._by_pair(trials), strict=True)
        if f"{metric}_mix_adjusted" in BAD_DIRECTIONS:
            yield from self._mix(metric, plain, level)
        yield from self._per_tool(metric, plain, level, at_any_depth, unit)

    def _mix(
        self, metric: str, plain: tuple[Floats, Floats], level: tuple[Floats, Floats]
    ) -> Iterator[Figure]:
        conversation, tool, _ = self._pairs
        named = tool > 0
        splits = (
            split_change(conversation, tool, events * named, trials * named)
            for events, trials in (plain, level)
        )
        trials = plain[1] * (named & self._on_both_sides(plain[1])[tool])
        sizes = np.array([np.bincount(conversation, row, self.conversations) for row in trials], float)
        for part, change, at_equal_depth in zip(("mix_adjusted", "from_mix"), *splits, strict=True):
            yield _guarded(
                measured(f"{metric}_{part}", change, sizes, "a tool with decisions"), at_equal_depth
            )

    def _per_tool(
        self,
        metric: str,
        plain: tuple[Floats, Floats],
        level: tuple[Floats, Floats],
        at_any_depth: tuple[Floats, Floats],
        unit: str,
    ) -> Iterator[Figure]:
        conversation, tool, _ = self._pairs
        one_sided = ~self._on_both_sides(at_any_depth[1])
        events, trials = (np.where(one_sided[tool], *sums) for sums in zip(at_any_depth, plain, strict=True))
        changes = rate_changes(tool, events, trials, groups=len(one_sided))
        at_equal_depth = rate_changes(tool, *level, groups=len(one_sided))
        sizes, placed = self._by_tool(trials), conversation > 0
        conversations, unplaced = self._by_tool(np.sign(trials) * placed), self._by_tool(trials * ~placed)
        for n, name in enumerate(self.tools, 1):
            if one_sided[n] and not sizes[:, n].any():
                continue
            needs = unit if one_sided[n] else f"{unit} at the common depths"
            figure = explained(metric, changes[n], conversations[:, n], sizes[:, n], unplaced[:, n], needs)
            if one_sided[n]:
                presence, empty = ("new", "before") if sizes[1, n] else ("gone", "after")
                yield replace(figure, tool=name, presence=presence, reason=f"no {unit} {empty}")
            else:
                yield _guarded(replace(figure, tool=name), at_equal_depth[n])

    def _by_conversation(self, values: Floats | Flags) -> Floats:
        return _by_side(self.stint, values, self.conversations)

    def _by_pair(self, flags: Flags) -> list[Floats]:
        """The flagged decisions at any depth, at the common depths, and weighted to equal depth."""
        _, tool, pair = self._pairs
        rows = np.flatnonzero(flags)
        index, weightings = pair[rows], (None, self.common[rows], self.level[rows])
        return [_by_side(index, weights, len(tool)) for weights in weightings]

    def _by_tool(self, by_pair: Floats) -> Floats:
        return np.array([np.bincount(self._pairs[1], row, len(self.tools) + 1) for row in by_pair])

    def _sides_with(self, flags: Flags) -> Flags:
        return np.array([(flags & ~self.after).any(), (flags & self.after).any()])

    def _on_both_sides(self, trials: Floats) -> Flags:
        return np.asarray(self._by_tool(trials).all(axis=0))

    def _flags(self, column: str, *, unknown: bool = False) -> Flags:
        return np.asarray(self._rows[column].fill_null(unknown).to_numpy()[self._order])


def _guarded(figure: Figure, at_equal_depth: Change) -> Figure:
    """Widen the interval to hold the change at equal depth: within the common depths, one side's
    conversations can still end sooner."""
    return _widened(figure, figure.change.covering(at_equal_depth), YOUNGER)


def _doubted(figure: Figure, doubt: Floats) -> Figure:
    """Widen the interval by the share of each side's conversations that may be stuck unseen."""
    change = figure.change
    if change.low is None or change.high is None:
        return figure
    low, high = max(change.low - float(doubt[0]), -1), min(change.high + float(doubt[1]), 1)
    return _widened(figure, change._replace(low=low, high=high), LOST)


def _widened(figure: Figure, change: Change, reason: str) -> Figure:
    undone = figure.change.verdict(0) in ("up", "down") and change.verdict(0) == "inconclusive"
    return replace(figure, change=change, reason=reason if undone else figure.reason)


def _numbered(column: pl.Series, names: pl.Series) -> Integers:
    return _integers((column.cast(pl.Enum(names)).to_physical().cast(pl.Int64) + 1).fill_null(0))


def _integers(column: pl.Series) -> Integers:
    return column.to_numpy().astype(np.intp, copy=False)


def _by_side(index: Integers, values: Floats | Flags | None, count: int) -> Floats:
    return np.ascontiguousarray(np.bincount(index, values, 2 * count).reshape(-1, 2).T, float)
