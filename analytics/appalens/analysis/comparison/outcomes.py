"""The figures that decisions give by their outcome and their duration: overall, by mix and per tool."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from appalens.analysis.comparison.decisions import Decisions
from appalens.analysis.comparison.figures import NO_KINDS, Figure, explained, guarded, measured
from appalens.analysis.stats.changes import rate_change, rate_changes
from appalens.analysis.stats.depth import Flags, Reach
from appalens.analysis.stats.mix import split_change
from appalens.analysis.stats.quantiles import WeightedValues, quantile_change
from appalens.analysis.stats.rates import Floats
from appalens.questions.compared import METRICS
from appalens.questions.metric import Needs


@dataclass(frozen=True)
class _PairSums:
    """Events and trials by side and pair."""

    events: Floats
    trials: Floats

    def only(self, pairs: slice) -> _PairSums:
        return _PairSums(self.events[:, pairs], self.trials[:, pairs])


class _Tally:
    """The decisions that have some flag, summed in each way that a rate needs."""

    def __init__(self, decisions: Decisions, flags: Flags) -> None:
        self.by_conversation = decisions.by_conversation(flags)
        self.at_any_depth = decisions.by_pair(flags)
        self.at_common_depths = decisions.by_pair(flags & decisions.common)
        self.at_equal_depth = decisions.by_pair(flags, decisions.level)


def rate_figures(decisions: Decisions) -> Iterator[Figure]:
    def rate(metric: str, events: str, trials: _Tally, unit: str) -> Iterator[Figure]:
        return _Rate(decisions, metric, _Tally(decisions, decisions.flags(events)), trials, unit).figures()

    decided = _Tally(decisions, decisions.decided)
    yield from rate("denial_rate", "denied", decided, "decisions")
    yield from rate("error_rate", "error", _Tally(decisions, np.ones(len(decisions.side), bool)), "checks")
    if (decisions.sides_with(decisions.kinded) == decisions.sides_with(decisions.decided)).all():
        all_kinded = (decisions.kinded == decisions.decided).all()
        kinded = decided if all_kinded else _Tally(decisions, decisions.kinded)
        yield from rate("block_rate", "blocked", kinded, "decisions")
        yield from rate("narrowing_rate", "narrowing", kinded, "decisions")
    else:
        yield from (Figure(name, reason=NO_KINDS) for name in METRICS if METRICS[name].needs is Needs.KINDS)


def latency_figures(decisions: Decisions) -> Iterator[Figure]:
    seconds = decisions.seconds()
    timed = ~np.isnan(seconds)
    reach = Reach.of(decisions.side[timed], decisions.depth[timed])
    plain, level = [], []
    for side in (0, 1):
        rows = np.flatnonzero(timed & (decisions.side == side))
        rows = rows[np.argsort(seconds[rows])]
        values, conversation = seconds[rows], decisions.conversation[rows]
        weights = reach.level_weights(side, decisions.depth[rows])
        counted = weights > 0
        plain.append(WeightedValues(values, conversation, np.ones(len(rows))))
        level.append(WeightedValues(values[counted], conversation[counted], weights[counted]))

    def p95(metric: str, samples: list[WeightedValues], unit: str) -> Figure:
        sizes = [np.bincount(each.conversation, minlength=decisions.conversations) for each in samples]
        return measured(metric, quantile_change(0.95, *samples), np.array(sizes, float), unit)

    yield p95("p95_s", plain, "check durations")
    yield p95("p95_depth_adjusted_s", level, "check durations at equal depths")


class _Rate:
    """`events` among `trials`, which are counted in `unit`."""

    def __init__(self, decisions: Decisions, metric: str, events: _Tally, trials: _Tally, unit: str) -> None:
        self.decisions, self.metric, self.unit = decisions, metric, unit
        self.events, self.trials = events.by_conversation, trials.by_conversation
        self.at_any_depth = _PairSums(events.at_any_depth, trials.at_any_depth)
        self.at_common_depths = _PairSums(events.at_common_depths, trials.at_common_depths)
        self.at_equal_depth = _PairSums(events.at_equal_depth, trials.at_equal_depth)

    def figures(self) -> Iterator[Figure]:
        yield measured(self.metric, rate_change(self.events, self.trials), self.trials, self.unit)
        if METRICS[self.metric].adjusted:
            yield from self._split_by_mix()
        yield from self._per_tool()

    def _split_by_mix(self) -> Iterator[Figure]:
        named = slice(np.searchsorted(self.decisions.pair_tool, 1), None)
        conversation, tool = self.decisions.pair_conversation[named], self.decisions.pair_tool[named]
        common, level = self.at_common_depths.only(named), self.at_equal_depth.only(named)
        within, from_mix = split_change(conversation, tool, common.events, common.trials)
        level_within, level_from_mix = split_change(conversation, tool, level.events, level.trials)
        trials = common.trials * self._on_both_sides(self.at_common_depths)[tool]
        sizes = np.array(
            [np.bincount(conversation, row, self.decisions.conversations) for row in trials], float
        )
        unit = "a tool with decisions"
        yield guarded(measured(f"{self.metric}_mix_adjusted", within, sizes, unit), level_within)
        yield guarded(measured(f"{self.metric}_from_mix", from_mix, sizes, unit), level_from_mix)

    def _per_tool(self) -> Iterator[Figure]:
        decisions, tool = self.decisions, self.decisions.pair_tool
        shared = self._on_both_sides(self.at_any_depth)
        events, trials = self.at_common_depths.events, self.at_common_depths.trials
        if not (is_shared := shared[tool]).all():
            events = np.where(is_shared, events, self.at_any_depth.events)
            trials = np.where(is_shared, trials, self.at_any_depth.trials)
        changes = rate_changes(tool, events, trials, groups=len(shared))
        level = rate_changes(tool, self.at_equal_depth.events, self.at_equal_depth.trials, groups=len(shared))
        sizes, placed = decisions.by_tool(trials), decisions.pair_conversation > 0
        conversations = decisions.by_tool(placed & (trials > 0))
        unplaced = decisions.by_tool(trials * ~placed)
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

    def _on_both_sides(self, sums: _PairSums) -> Flags:
        return np.asarray(self.decisions.by_tool(sums.trials).all(axis=0))
