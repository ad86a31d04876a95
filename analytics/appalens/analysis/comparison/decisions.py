"""The figures that come from the two sides' decisions, as queries/compare/decisions.sql gives them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np
import polars as pl

from appalens.analysis.comparison.figures import BAD_DIRECTIONS, Figure, explained, measured
from appalens.analysis.stats.changes import Change, rate_change, rate_changes
from appalens.analysis.stats.depth import Flags, Integers, common_depths, first_of, level_weights, stuck_steps
from appalens.analysis.stats.mix import split_change
from appalens.analysis.stats.quantiles import Sample, quantile_change
from appalens.analysis.stats.rates import Floats

NO_KINDS = "needs the kinds of denials, which only OpenAPPA's spans hold"
YOUNGER = "conversations are shorter on one side, and the change does not hold at equal depth"


class Decisions:
    """Both sides' decisions as arrays, in order of conversation, side and depth.

    Conversations and tools are numbered from 1; 0 stands for an unknown one.
    """

    def __init__(self, rows: pl.DataFrame) -> None:
        self.tools: list[str] = rows["tool"].drop_nulls().unique().sort().to_list()
        names = rows["conversation"].drop_nulls().unique().sort()
        self.conversations = len(names) + 1
        rows = rows.with_columns(
            conversation=_numbered("conversation", names),
            tool=_numbered("tool", pl.Series(self.tools, dtype=pl.String)),
            depth=pl.col("depth").fill_null(0),
        ).sort("conversation", "side", "depth")

        # How far conversations reach is judged on all their checks, not just those of a chosen tool.
        side, depth = _integers(rows, "side"), _integers(rows, "depth")
        chosen, common = rows["chosen"].to_numpy(), common_depths(side, depth)
        self.is_depth_limited = common is not None
        common = np.ones(len(side), bool) if common is None else common
        self.common, self.level = common[chosen], level_weights(side, depth * common)[chosen]

        self.rows = rows = rows.filter("chosen")
        self.side, self.depth = side[chosen], depth[chosen]
        self.conversation, self.tool = _integers(rows, "conversation"), _integers(rows, "tool")
        self.allowed, self.denied = self._flags("allowed"), self._flags("denied")
        self.decided = self.allowed | self.denied
        # Where some denials lack their span, and so their kind, only decisions with a span count.
        has_span = self._flags("has_span")
        complete = (np.bincount(self.side, self.denied & ~has_span, 2) == 0) & has_span.any()
        self.kinded = self.decided & (has_span | complete[self.side])

    def figures(self) -> list[Figure]:
        return [*self.stuck_rates(), *self.rates(), *self.latencies()]

    def stuck_rates(self) -> Iterator[Figure]:
        placed = self.conversation > 0
        present, stuck, doubtful = (
            (self._by_conversation(placed & flags) > 0).astype(float)
            for flags in (placed, self._flags("stuck"), self.rows["stuck"].is_null().to_numpy())
        )
        has_spans = self._by_conversation(self._flags("has_span")).sum(axis=1) > 0
        known = has_spans & ((stuck.sum(axis=1) > 0) | (doubtful.sum(axis=1) == 0))
        overall = measured(
            "stuck_rate", rate_change(stuck, present * known[:, None]), present, "conversations"
        )
        if not known.all():
            yield replace(overall, reason=NO_KINDS)
            yield Figure("stuck_rate_depth_adjusted", reason=NO_KINDS)
            return
        yield overall

        rows = np.flatnonzero(placed & self.common)
        stint = self.conversation[rows] * 2 + self.side[rows]
        steps, entries = np.zeros(len(placed)), np.zeros(len(placed))
        steps[rows] = stuck_steps(stint, self.tool[rows], self._flags("obstructed")[rows], self.allowed[rows])
        entries[rows] = first_of(stint)
        plain, level = (
            rate_change(self._by_conversation(steps * weights), self._by_conversation(entries * weights))
            for weights in (1, self.level)
        )
        figure = measured("stuck_rate_depth_adjusted", plain, self._by_conversation(entries), "conversations")
        yield _guarded(figure, level)

    def rates(self) -> Iterator[Figure]:
        yield from self._rate("denial_rate", self.denied, self.decided, "decisions")
        yield from self._rate("error_rate", self._flags("error"), np.ones(len(self.side), bool), "checks")
        if (
            self._by_conversation(self.kinded).any(axis=1) == self._by_conversation(self.decided).any(axis=1)
        ).all():
            yield from self._rate("block_rate", self._flags("blocked"), self.kinded, "decisions")
            yield from self._rate("narrowing_rate", self._flags("narrowing"), self.kinded, "decisions")
        else:
            by_kind = (metric for metric in BAD_DIRECTIONS if metric.startswith(("block_", "narrowing_")))
            yield from (Figure(metric, reason=NO_KINDS) for metric in by_kind)

    def latencies(self) -> Iterator[Figure]:
        seconds = self.rows["duration_s"].to_numpy()
        timed = ~np.isnan(seconds)
        ordered = np.argsort(seconds)[: timed.sum()]
        sides = [ordered[self.side[ordered] == side] for side in (0, 1)]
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
        at_any_depth, plain, level = (
            (self._by_pair(events * weights), self._by_pair(trials * weights))
            for weights in (True, self.common, self.level)
        )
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

    @cached_property
    def _pairs(self) -> tuple[Integers, Integers, Integers]:
        """The conversation and the tool of each pair that occurs, and the pair of each decision."""
        pairs, pair = np.unique(self.conversation * (len(self.tools) + 1) + self.tool, return_inverse=True)
        return *np.divmod(pairs, len(self.tools) + 1), pair

    def _by_conversation(self, values: Floats | Flags) -> Floats:
        return _by_side(self.conversation * 2 + self.side, values, self.conversations)

    def _by_pair(self, values: Floats | Flags) -> Floats:
        _, tool, pair = self._pairs
        return _by_side(pair * 2 + self.side, values, len(tool))

    def _by_tool(self, by_pair: Floats) -> Floats:
        return np.array([np.bincount(self._pairs[1], row, len(self.tools) + 1) for row in by_pair])

    def _on_both_sides(self, trials: Floats) -> Flags:
        return np.asarray(self._by_tool(trials).all(axis=0))

    def _flags(self, column: str) -> Flags:
        return self.rows[column].fill_null(False).to_numpy()


def _guarded(figure: Figure, at_equal_depth: Change) -> Figure:
    """Widen the interval to hold the change at equal depth: within the common depths, one side's
    conversations can still end sooner."""
    change = figure.change.covering(at_equal_depth)
    lost = figure.change.verdict(0) in ("up", "down") and change.verdict(0) == "inconclusive"
    return replace(figure, change=change, reason=YOUNGER if lost else figure.reason)


def _numbered(column: str, names: pl.Series) -> pl.Expr:
    return (pl.col(column).cast(pl.Enum(names)).to_physical().cast(pl.Int64) + 1).fill_null(0)


def _integers(rows: pl.DataFrame, column: str) -> Integers:
    return rows[column].to_numpy().astype(np.intp, copy=False)


def _by_side(index: Integers, values: Floats | Flags, count: int) -> Floats:
    return np.bincount(index, values, 2 * count).reshape(-1, 2).T.astype(float)
