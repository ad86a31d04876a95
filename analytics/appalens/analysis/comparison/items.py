"""The figures over ACP's turns and AWP's runs: shares, means and quantiles of one column."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from appalens.analysis.comparison.figures import Figure, measured
from appalens.analysis.stats.changes import Difference, rate_change
from appalens.analysis.stats.means import in_shared_groups, mean_change
from appalens.analysis.stats.mix import split_change
from appalens.analysis.stats.quantiles import WeightedValues, quantile_change
from appalens.analysis.stats.rates import Floats
from appalens.questions.metric import Metric, OverItems, Quantity

# The runs that were killed, or are still going, may be just the long and costly ones.
MOST_UNENDED = 0.05


def item_figure(metric: Metric, estimator: OverItems, items: pl.DataFrame) -> Figure:
    """`items` has a row for each turn or run, with its `side` and the number of its `conversation`."""
    value = pl.col(estimator.column).cast(pl.Float64)
    known = items.select("side", "conversation", value=value, group=estimator.within or 0)
    known = known.filter(pl.col("value").is_finite())
    amounts, trials = _sums(known)
    noun = estimator.noun
    if estimator.quantile is not None:
        change = quantile_change(estimator.quantile, _sample(known, side=0), _sample(known, side=1))
    elif estimator.within is not None:
        group = np.zeros(trials.shape[1], np.intp)
        group[known["conversation"].to_numpy()] = known["group"].to_numpy()
        change = _at_equal_mix(metric.unit, amounts, trials, group)
        trials = trials * in_shared_groups(trials, group)
        noun = f"a {estimator.within} that records it"
    elif metric.unit is Quantity.RATE:
        change = rate_change(amounts, trials)
    else:
        change = mean_change(amounts, trials)
    figure = measured(metric.name, change, trials, noun)
    if estimator.unended is not None and (reason := _too_many_unended(items, estimator.unended)):
        return replace(figure, is_partial=True, reason=reason)
    if change.before == change.after == 0 and change.low is None:
        return replace(figure, reason="0 throughout, which gives no interval")
    if figure.reason is None and estimator.doubt is not None:
        doubts = items[estimator.doubt].drop_nulls().unique().sort()
        return replace(figure, reason="; ".join(doubts) or None)
    return figure


def _too_many_unended(items: pl.DataFrame, column: str) -> str | None:
    """Why the figure cannot stand for a whole side, if it cannot."""
    reasons = []
    for side, name in enumerate(("before", "after")):
        unended = items.filter(side=side)[column]
        if unended.sum() > MOST_UNENDED * len(unended):
            reasons.append(f"{unended.sum():,} of {len(unended):,} runs {name} have no recorded end")
    return "; ".join(reasons) or None


def _sums(known: pl.DataFrame) -> tuple[Floats, Floats]:
    """The amounts and the number of items, by side and conversation."""
    places = known["side"].to_numpy(), known["conversation"].to_numpy()
    amounts, trials = np.zeros((2, 2, places[1].max(initial=0) + 1))
    np.add.at(amounts, places, known["value"].to_numpy())
    np.add.at(trials, places, 1)
    return amounts, trials


def _sample(known: pl.DataFrame, *, side: int) -> WeightedValues:
    own = known.filter(side=side).sort("value", maintain_order=True)
    return WeightedValues(own["value"].to_numpy(), own["conversation"].to_numpy(), np.ones(own.height))


def _at_equal_mix(unit: Quantity, amounts: Floats, trials: Floats, group: NDArray[np.intp]) -> Difference:
    if not in_shared_groups(trials, group).any():
        return Difference()
    if unit is Quantity.RATE:
        within_groups, _ = split_change(np.arange(len(group)), group, amounts, trials)
        return within_groups
    return mean_change(amounts, trials, group)
