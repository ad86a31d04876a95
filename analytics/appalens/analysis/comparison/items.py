"""The figures over ACP's turns and AWP's runs: shares, means and quantiles of one column."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import polars as pl

from appalens.analysis.comparison.figures import Figure, measured
from appalens.analysis.stats.arrays import sums_by_side
from appalens.analysis.stats.changes import rate_change
from appalens.analysis.stats.means import in_shared_groups, mean_change
from appalens.analysis.stats.quantiles import WeightedValues, quantile_change
from appalens.analysis.stats.strata import Strata
from appalens.questions.metric import Metric, OverItems, Quantity

# The runs that were killed, or are still going, may be just the long and costly ones.
MOST_UNENDED = 0.05


def item_figure(metric: Metric, estimator: OverItems, items: pl.DataFrame) -> Figure:
    """`items` has a row for each turn or run, with the columns that `load_records` describes."""
    known = items.select("side", "conversation", "subject", value=pl.col(estimator.column).cast(pl.Float64))
    known = known.filter(pl.col("value").is_finite())
    side, conversation, subject = (known[name].to_numpy().astype(np.intp) for name in known.columns[:3])
    values, ones, count = known["value"].to_numpy(), np.ones(known.height), conversation.max(initial=0) + 1
    amounts, trials = (sums_by_side(side, conversation, each, count) for each in (values, ones))
    group = np.zeros(count, np.intp)
    group[conversation] = subject
    if estimator.quantile is not None:
        change = alike = quantile_change(estimator.quantile, _sample(known, side=0), _sample(known, side=1))
    elif metric.unit is Quantity.RATE:
        change = alike = rate_change(amounts, trials)
        if group.any():
            strata = Strata(side, subject, ones, family=np.arange(group.max() + 1))
            alike = strata.rate_change(conversation, values)
    else:
        change = mean_change(amounts, trials)
        alike = mean_change(amounts, trials, group) if group.any() else change
    if estimator.is_like_for_like:
        figure = measured(metric.name, alike, trials * in_shared_groups(trials, group), estimator.noun)
    else:
        figure = replace(measured(metric.name, change, trials, estimator.noun), like_for_like=alike)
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


def _sample(known: pl.DataFrame, *, side: int) -> WeightedValues:
    own = known.filter(side=side).sort("value", maintain_order=True)
    return WeightedValues(own["value"].to_numpy(), own["conversation"].to_numpy(), np.ones(own.height))
