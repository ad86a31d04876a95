"""The figures that decisions give by their outcome and their duration: overall, by mix and per tool."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from appalens.analysis.comparison.decisions import Decisions
from appalens.analysis.comparison.figures import NO_KINDS, Figure, explained, guarded, measured
from appalens.analysis.stats.changes import rate_change, rate_changes
from appalens.analysis.stats.depth import Flags, level_weights
from appalens.analysis.stats.mix import split_change
from appalens.analysis.stats.quantiles import Sample, quantile_change
from appalens.analysis.stats.rates import Floats
from appalens.questions.compared import METRICS, Needs


@dataclass(frozen=True)
class _PairSums:
    """Events and trials by side and pair."""

    events: Floats
    trials: Floats

    def only(self, pairs: Flags) -> _PairSums:
        return _PairSums(np.where(pairs, self.events, 0), np.where(pairs, self.trials, 0))


def rate_figures(decisions: Decisions) -> Iterator[Figure]:
    every = np.ones(len(decisions.side), bool)
    yield from _Rate(decisions, "denial_rate", decisions.denied, decisions.decided, "decisions").figures()
    yield from _Rate(decisions, "error_rate", decisions.flags("error"), every, "checks").figures()
    if (decisions.sides_with(decisions.kinded) == decisions.sides_with(decisions.decided)).all():
        for metric, kind in (("block_rate", "blocked"), ("narrowing_rate", "narrowing")):
            yield from _Rate(
                decisions, metric, decisions.flags(kind), decisions.kinded, "decisions"
            ).figures()
    else:
        yield from (Figure(name, reason=NO_KINDS) for name in METRICS if METRICS[name].needs is Needs.KINDS)


def latency_figures(decisions: Decisions) -> Iterator[Figure]:
    seconds = decisions.seconds()
    timed = ~np.isnan(seconds)
    ordered = np.argsort(seconds)[: timed.sum()]
    is_after = decisions.after[ordered]

    def p95(metric: str, weights: Floats, unit: str) -> Figure:
        samples = []
        for rows in (ordered[~is_after], ordered[is_after]):
            counted = rows[weights[rows] > 0]
            samples.append(Sample(seconds[counted], decisions.conversation[counted], weights[counted]))
        return measured(metric, quantile_change(0.95, *samples), decisions.by_conversation(weights > 0), unit)

    yield p95("p95_s", timed.astype(float), "check durations")
    level = level_weights(decisions.side, np.where(timed, decisions.depth, 0))
    yield p95("p95_depth_adjusted_s", level, "check durations at equal depths")


class _Rate:
    """`events` among `trials`, which are counted in `unit`."""

    def __init__(self, decisions: Decisions, metric: str, events: Flags, trials: Flags, unit: str) -> None:
        self.decisions, self.metric, self.unit = decisions, metric, unit
        self.events, self.trials = events, trials
        self.at_any_depth = self._sums(None)
        self.at_common_depths = self._sums(decisions.common)
        self.at_equal_depth = self._sums(decisions.level)

    def figures(self) -> Iterator[Figure]:
        sizes = self.decisions.by_conversation(self.trials)
        change = rate_change(self.decisions.by_conversation(self.events), sizes)
        yield measured(self.metric, change, sizes, self.unit)
        if METRICS[self.metric].adjusted:
            yield from self._split_by_mix()
        yield from self._per_tool()

    def _split_by_mix(self) -> Iterator[Figure]:
        conversation, tool = self.decisions.pair_conversation, self.decisions.pair_tool
        common, level = self.at_common_depths.only(tool > 0), self.at_equal_depth.only(tool > 0)
        within, from_mix = split_change(conversation, tool, common.events, common.trials)
        level_within, level_from_mix = split_change(conversation, tool, level.events, level.trials)
        trials = common.only(self._on_both_sides(common)[tool]).trials
        sizes = np.array(
            [np.bincount(conversation, row, self.decisions.conversations) for row in trials], float
        )
        unit = "a tool with decisions"
        yield guarded(measured(f"{self.metric}_mix_adjusted", within, sizes, unit), level_within)
        yield guarded(measured(f"{self.metric}_from_mix", from_mix, sizes, unit), level_from_mix)

    def _per_tool(self) -> Iterator[Figure]:
        decisions, tool = self.decisions, self.decisions.pair_tool
        shared = self._on_both_sides(self.at_any_depth)
        events = np.where(shared[tool], self.at_common_depths.events, self.at_any_depth.events)
        trials = np.where(shared[tool], self.at_common_depths.trials, self.at_any_depth.trials)
        changes = rate_changes(tool, events, trials, groups=len(shared))
        level = rate_changes(tool, self.at_equal_depth.events, self.at_equal_depth.trials, groups=len(shared))
        sizes, placed = decisions.by_tool(trials), decisions.pair_conversation > 0
        conversations = decisions.by_tool(np.where(placed, np.sign(trials), 0))
        unplaced = decisions.by_tool(np.where(placed, 0, trials))
        needs = f"{self.unit} at the common depths"
        for n, name in enumerate(decisions.tools, 1):
            figure = explained(
                self.metric, changes[n], conversations[:, n], sizes[:, n], unplaced[:, n], needs
            )
            size_before, size_after = sizes[:, n]
            if shared[n]:
                yield guarded(replace(figure, tool=name), level[n])
            elif size_after:
                yield replace(figure, tool=name, presence="new", reason=f"no {self.unit} before")
            elif size_before:
                yield replace(figure, tool=name, presence="gone", reason=f"no {self.unit} after")

    def _sums(self, weights: Floats | Flags | None) -> _PairSums:
        by_pair = self.decisions.by_pair
        return _PairSums(by_pair(self.events, weights), by_pair(self.trials, weights))

    def _on_both_sides(self, sums: _PairSums) -> Flags:
        return np.asarray(self.decisions.by_tool(sums.trials).all(axis=0))
