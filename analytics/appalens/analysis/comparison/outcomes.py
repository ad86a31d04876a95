"""The rates and times of decisions: as counted, like for like, and per tool."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from appalens.analysis.comparison.decisions import Decisions
from appalens.analysis.comparison.figures import NO_KINDS, Figure, explained, measured
from appalens.analysis.stats.arrays import Flags, Floats, Groups, first_of
from appalens.analysis.stats.changes import Difference, rate_change
from appalens.analysis.stats.quantiles import WeightedValues, quantile_change
from appalens.analysis.stats.rates import known
from appalens.analysis.stats.strata import Strata, level_weights, weighted_changes
from appalens.questions.compared import METRICS
from appalens.questions.metric import Needs

NOTHING_ALIKE = "the two sides did not call it at like times and depths"


def outcome_figures(decisions: Decisions) -> Iterator[Figure]:
    yield from _rate_figures(decisions)
    yield from _latency_figures(decisions)


def _rate_figures(decisions: Decisions) -> Iterator[Figure]:
    pairs = _Pairs(decisions)
    decided = _Rates(decisions, pairs, decisions.decided, "decisions")
    yield from decided.figures("denial_rate", decisions.denied)
    every_check = np.ones(len(decisions.side), bool)
    yield from _Rates(decisions, pairs, every_check, "checks").figures("error_rate", decisions.flags("error"))
    if (decisions.sides_with(decisions.kinded) == decisions.sides_with(decisions.decided)).all():
        all_kinded = (decisions.kinded == decisions.decided).all()
        kinded = decided if all_kinded else _Rates(decisions, pairs, decisions.kinded, "decisions")
        yield from kinded.figures("block_rate", decisions.flags("blocked"))
        yield from kinded.figures("narrowing_rate", decisions.flags("narrowing"))
    else:
        yield from (Figure(name, reason=NO_KINDS) for name in METRICS if METRICS[name].needs is Needs.KINDS)


def _latency_figures(decisions: Decisions) -> Iterator[Figure]:
    seconds, side = decisions.seconds, decisions.side
    timed = ~np.isnan(seconds)
    # A check slows down with every check before it, retries too, so here the exact depth counts.
    weights = decisions.time_weights * timed
    weights *= level_weights(side, decisions.depth, weights)
    weights *= Strata(side, decisions.task, weights).trial_weights
    counted, alike = [], []
    for own in (0, 1):
        rows = np.flatnonzero(timed & (side == own))
        rows = rows[np.argsort(seconds[rows])]
        values, conversation, weight = seconds[rows], decisions.conversation[rows], weights[rows]
        counted.append(WeightedValues(values, conversation, np.ones(len(rows))))
        alike.append(WeightedValues(values[weight > 0], conversation[weight > 0], weight[weight > 0]))
    change = quantile_change(0.95, *alike)
    plain = measured(
        "p95_s", quantile_change(0.95, *counted), decisions.by_conversation(timed), "check durations"
    )
    yield replace(plain, like_for_like=change)
    yield measured(
        "p95_depth_adjusted_s", change, decisions.by_conversation(weights > 0), "durations of like checks"
    )


class _Pairs:
    """Each conversation with each tool that it called, in order of tool. Sums have a row for each side."""

    def __init__(self, decisions: Decisions) -> None:
        keys = decisions.tool * decisions.conversations + decisions.conversation
        order = np.argsort(keys, kind="stable")  # quick, as they are in order unless a tool has several rules
        opens_pair = first_of(keys[order])
        self.tool, self.conversation = np.divmod(keys[order[opens_pair]], decisions.conversations)
        self._cell = decisions.side * len(self.tool)
        self._cell[order] += np.cumsum(opens_pair) - 1
        self._tools = Groups(self.tool, len(decisions.tools) + 1)
        self._conversations = Groups(self.conversation, decisions.conversations)

    def sums(self, of_decisions: Floats) -> Floats:
        return (
            np.bincount(self._cell, of_decisions, 2 * len(self.tool)).astype(float, copy=False).reshape(2, -1)
        )

    def counts(self, flags: Flags) -> Floats:
        return np.bincount(self._cell[flags], minlength=2 * len(self.tool)).astype(float).reshape(2, -1)

    def by_tool(self, of_pairs: Flags | Floats) -> Floats:
        return np.array([self._tools.sums(row) for row in of_pairs])

    def by_conversation(self, of_pairs: Floats) -> Floats:
        return np.array([self._conversations.sums(row) for row in of_pairs])


class _Rates:
    """The rates among the decisions that are `trials`, which are counted in `unit`."""

    def __init__(self, decisions: Decisions, pairs: _Pairs, trials: Flags, unit: str) -> None:
        self.decisions, self.pairs, self.unit = decisions, pairs, unit
        self.trials = pairs.counts(trials)
        self.by_tool, self.by_conversation = pairs.by_tool(self.trials), pairs.by_conversation(self.trials)
        is_placed = pairs.conversation > 0
        self.callers = pairs.by_tool(is_placed & (self.trials > 0))
        self.unplaced = pairs.by_tool(self.trials * ~is_placed)

        weights, task = decisions.weights * (trials & (decisions.tool > 0)), decisions.task
        check_of_task = np.zeros(task.max() + 1, np.intp)
        check_of_task[task] = np.arange(len(task))
        self.strata = Strata(decisions.side, task, weights, family=decisions.history.action[check_of_task])
        self.tool_of_task = decisions.tool[check_of_task]
        self.matched = pairs.sums(weights * self.strata.is_matched)

    @np.errstate(divide="ignore", invalid="ignore")
    def figures(self, metric: str, is_event: Flags) -> list[Figure]:
        pairs, strata, tools = self.pairs, self.strata, self.by_tool.shape[1]
        rates, pulls = strata.weigh(strata.trials * is_event)
        rates, pulls = (
            np.array([np.bincount(self.tool_of_task, row, tools) for row in rates]),
            pairs.sums(pulls),
        )
        weight_of_tool = np.bincount(self.tool_of_task, strata.weights, tools)
        whole, everyone = weight_of_tool.sum(), np.zeros(self.decisions.conversations, np.intp)
        matched = pairs.by_conversation(self.matched)
        values = rates.sum(axis=1, keepdims=True) / whole
        [alike] = weighted_changes(everyone, values, pairs.by_conversation(pulls) / whole, matched)
        pulls /= np.where(weight_of_tool > 0, weight_of_tool, 1)[pairs.tool]
        of_tools = weighted_changes(pairs.tool, rates / weight_of_tool, pulls, self.matched)

        events = pairs.counts(is_event)
        counted = pairs.by_tool(events) / self.by_tool
        change = rate_change(pairs.by_conversation(events), self.by_conversation)
        figures = [replace(measured(metric, change, self.by_conversation, self.unit), like_for_like=alike)]
        if adjusted := METRICS[metric].adjusted:
            # Each side's mix of tools, if each tool had the mean of its two rates.
            is_shared = self.by_tool.all(axis=0) & (np.arange(tools) > 0)
            mean_rates = np.where(is_shared, counted.mean(axis=0), 0)
            expected, shared = (
                pairs.by_conversation(self.trials * each[pairs.tool]) for each in (mean_rates, is_shared)
            )
            figures += [
                measured(adjusted, alike, shared, "a tool with decisions"),
                measured(
                    f"{metric}_from_mix", rate_change(expected, shared), shared, "a tool with decisions"
                ),
            ]
        called = [tool for tool in range(1, tools) if self.by_tool[:, tool].any()]
        return figures + [self._of_tool(metric, tool, of_tools[tool], counted[:, tool]) for tool in called]

    def _of_tool(self, metric: str, tool: int, alike: Difference, counted: Floats) -> Figure:
        sizes, name = self.by_tool[:, tool], self.decisions.tools[tool - 1]
        change = Difference(*map(known, counted)) if alike.change is None else alike
        figure = explained(metric, change, self.callers[:, tool], sizes, self.unplaced[:, tool], self.unit)
        if not sizes[0]:
            return replace(figure, tool=name, presence="new", reason=f"no {self.unit} before")
        if not sizes[1]:
            return replace(figure, tool=name, presence="gone", reason=f"no {self.unit} after")
        return replace(figure, tool=name, reason=NOTHING_ALIKE if alike.change is None else figure.reason)
