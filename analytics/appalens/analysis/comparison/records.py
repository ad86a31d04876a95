"""The figures that do not come from decisions: those of remedies, externals, hooks, turns and runs, and
those of OpenAPPA's metrics where there are no checks."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from appalens.analysis import appa_metrics
from appalens.analysis.comparison.figures import Figure, measured
from appalens.analysis.scope import Scope
from appalens.analysis.stats.arrays import sums_by_side
from appalens.analysis.stats.calendar import WEEK, Calendar
from appalens.analysis.stats.changes import Difference, rate_change
from appalens.analysis.stats.means import in_shared_groups, mean_change
from appalens.analysis.stats.quantiles import WeightedValues, quantile_change
from appalens.analysis.stats.strata import Strata
from appalens.questions.compared import METRICS, traffic_of
from appalens.questions.metric import Every, FromDecisions, Metric, OverItems, Quantity, Share
from appalens.store.database import Database
from appalens.table import Table

# The runs that were killed, or are still going, may be just the long and costly ones.
MOST_UNENDED = 0.05
_METRICS_ONLY = "metrics name no conversations, and checks are not independent, so there is no interval"
_REMEDY_OUTCOMES = {
    name: metric.estimator.events
    for name, metric in METRICS.items()
    if isinstance(metric.estimator, Share) and metric.estimator.trials == "attempts"
}


def metrics_of(scope: Scope) -> list[Metric]:
    """Those that a comparison of this producer's traffic shows unasked."""

    def applies(metric: Metric) -> bool:
        if metric.name in traffic_of(scope.producer).not_recorded:
            return False
        if metric.producers is Every.PRODUCER:
            return True
        if metric.producers is Every.TIMING_PRODUCER:
            return scope.abilities.times_decisions
        return scope.producer in metric.producers

    return [metric for metric in METRICS.values() if applies(metric)]


def load_records(db: Database, before: Scope, after: Scope) -> dict[str, pl.DataFrame]:
    """The rows of each query that one of the producer's metrics names.

    Each row has its `side` and the number of its `conversation`. Like for like, rows are compared within
    their `hour` of the week and their `subject`, such as the number of a tool. A query may leave out both.
    """
    estimators = [metric.estimator for metric in metrics_of(before)]
    records = {}
    for query in dict.fromkeys(each.query for each in estimators if not isinstance(each, FromDecisions)):
        rows = db.query(query, before=before.value, after=after.value).drop_nulls("side")
        defaults = {name: value for name, value in (("hour", WEEK), ("subject", 0)) if name not in rows}
        records[query] = rows.with_columns(**defaults)
    return records


def record_figures(scope: Scope, records: dict[str, pl.DataFrame], calendar: Calendar) -> Iterator[Figure]:
    item = traffic_of(scope.producer).item
    for metric in metrics_of(scope):
        match metric.estimator:
            case Share() as share:
                yield _share_figure(metric.name, share, records[share.query], calendar)
            case OverItems() if scope.tools is not None:
                yield Figure(metric.name, reason=f"is of whole {item}s, so it cannot be given for one tool")
            case OverItems() as over:
                yield _item_figure(metric, over, records[over.query])
            case FromDecisions():
                pass


def _share_figure(metric: str, share: Share, rows: pl.DataFrame, calendar: Calendar) -> Figure:
    if share.unknown_if and rows[share.unknown_if].count():
        return Figure(metric, reason=rows[share.unknown_if].drop_nulls()[0])
    rows = rows.filter(pl.col(share.events) + pl.col(share.trials) > 0)
    columns = ("side", "conversation", "hour", "subject", share.events, share.trials)
    side, conversation, hour, subject, events, trials = (
        rows[name].to_numpy().astype(np.intp) for name in columns
    )
    count = int(conversation.max(initial=0)) + 1
    all_events, all_trials = (sums_by_side(side, conversation, each, count) for each in (events, trials))
    figure = measured(metric, rate_change(all_events, all_trials), all_trials, share.noun)
    group = subject * calendar.parts + calendar.part[hour]
    if not group.any():
        return figure
    strata = Strata(side, group, trials.astype(float))
    return replace(figure, like_for_like=strata.rate_change(conversation, events.astype(float)))


def _item_figure(metric: Metric, estimator: OverItems, items: pl.DataFrame) -> Figure:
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


def metric_figures(db: Database, before: Scope, after: Scope) -> tuple[list[Figure], list[str]]:
    """The figures that totals can give, and the caveats on those totals."""
    (first, first_notes), (second, second_notes) = _from_metrics(db, before), _from_metrics(db, after)
    figures = []
    for metric in first:
        change = Difference(first[metric][0], second[metric][0])
        reason = "the metrics of one side or both do not hold it" if change.change is None else _METRICS_ONLY
        figures.append(Figure(metric, change, sizes=(first[metric][1], second[metric][1]), reason=reason))
    return figures, first_notes + second_notes


def _from_metrics(db: Database, scope: Scope) -> tuple[dict[str, tuple[float | None, int]], list[str]]:
    """Each metric's value and its denominator."""
    checks, latency = appa_metrics.check_totals(db, scope), appa_metrics.check_latency(db, scope)
    remedies, externals, failures = (
        appa_metrics.counter_totals(db, scope, name, by=[label])
        for name, label in (
            (appa_metrics.REMEDIES, "outcome"),
            (appa_metrics.EXTERNALS, "outcome"),
            (appa_metrics.FAILURES, "component"),
        )
    )

    def share(events: int | None, trials: int) -> tuple[float | None, int]:
        return events / trials if trials and events is not None else None, trials

    def part(counter: Table, label: str) -> tuple[int, int]:
        totals = dict(counter.iter_rows())
        return totals.get(label, 0), sum(totals.values())

    total, allowed, denied, errors = checks.row(0) if checks.height else (0, 0, 0, None)
    timed, p95 = latency.select("checks", "p95_s").row(0) if latency.height else (0, None)
    values = {
        "denial_rate": share(denied, allowed + denied),
        "error_rate": share(errors, total),
        **{metric: share(*part(remedies, outcome)) for metric, outcome in _REMEDY_OUTCOMES.items()},
        "external_no_answer_rate": share(*part(externals, "no_answer")),
        "store_failure_rate": share(part(failures, "store")[0] if failures.height else None, total),
        "p95_s": (p95, timed),
    }
    tables = (checks, latency, remedies, externals, failures)
    return values, [note for table in tables for note in table.notes]
