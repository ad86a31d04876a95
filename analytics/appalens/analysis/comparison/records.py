"""The figures from other records than decisions, or from OpenAPPA's metrics where there are no checks."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from appalens.analysis import appa_metrics
from appalens.analysis.comparison.figures import Figure, measured
from appalens.analysis.comparison.items import item_figure
from appalens.analysis.scope import Scope
from appalens.analysis.stats.arrays import sums_by_side
from appalens.analysis.stats.calendar import WEEK, Calendar
from appalens.analysis.stats.changes import Difference, rate_change
from appalens.analysis.stats.strata import Strata
from appalens.questions.compared import METRICS, traffic_of
from appalens.questions.metric import Every, FromDecisions, Metric, OverItems, Share
from appalens.store.database import Database
from appalens.table import Table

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
                yield item_figure(metric, over, records[over.query])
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
    strata = Strata(side, subject * calendar.parts + calendar.part[hour], trials.astype(float))
    return replace(figure, like_for_like=strata.rate_change(conversation, events.astype(float)))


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
