"""Gathers the figures of a comparison, and holds each to what the records and the calendar can support."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import chain

import polars as pl

from appalens.analysis.clocks import strays
from appalens.analysis.comparison.decisions import Decisions
from appalens.analysis.comparison.figures import Figure
from appalens.analysis.comparison.outcomes import outcome_figures
from appalens.analysis.comparison.records import (
    load_records,
    metric_figures,
    metrics_of,
    record_figures,
)
from appalens.analysis.comparison.sides import Side, resolve_sides
from appalens.analysis.comparison.stuck import stuck_figures
from appalens.analysis.comparison.verdicts import judged
from appalens.analysis.log_only import NO_FAILURES, log_only, notes_on_period
from appalens.analysis.sampling import Sample, sample_of
from appalens.analysis.scope import Scope
from appalens.analysis.stats.calendar import Calendar
from appalens.analysis.stats.changes import Difference
from appalens.errors import UsageError, check_choice
from appalens.questions.compared import METRICS, TRAITS, traffic_of
from appalens.questions.metric import RATE_MARGIN, RELATIVE_MARGIN
from appalens.store.database import Database
from appalens.table import Table

# The figures that come from decisions, in groups that are worked out side by side.
FAMILIES = (outcome_figures, stuck_figures)

SEEN_BEFORE = "a week earlier, under one policy, the same days and hours differed in the same way"
FORGEABLE = "rests on the Collector's debug text, in which an agent's own text can imitate records"


@dataclass(frozen=True)
class Comparison:
    before: Side
    after: Side
    table: Table


def compare(
    db: Database,
    scope: Scope,
    before: str | None = None,
    after: str | None = None,
    *,
    margin: float | None = None,
    latency_margin: float | None = None,
    fail_on: Sequence[str] = (),
) -> Comparison:
    """One row per metric, then the per-tool rows. Raises `UsageError` where there are no two sides."""
    offered = [metric.name for metric in metrics_of(scope)]
    for name in fail_on:
        if name not in METRICS:  # another producer's metric gets a row that says so
            check_choice("the metric to fail on", name, offered)
    for name, value in (("margin", margin), ("latency margin", latency_margin)):
        if value is not None and not 0 <= value < 1:
            raise UsageError(f"the {name} cannot be {value}; give a fraction below 1, such as 0.05")
    first, second = resolve_sides(db, scope, before, after)
    figures, notes = _figures(db, first, second, fail_on)
    for side in (first, second):
        sample = sample_of(db, side.scope)
        figures = [_within_sample(figure, sample, side) for figure in figures]
        if log_only(db, side.scope).hides_failures:
            figures = [_without_failures(figure) for figure in figures]
        if db.rows("compare/forgeable", scope=side.scope.value)[0][0]:
            figures = [replace(figure, is_partial=True, reason=FORGEABLE) for figure in figures]
        notes += notes_on_period(db, side.scope)
    rows = judged(figures, margin, latency_margin, fail_on)
    rows = rows.with_columns(before_side=pl.lit(first.label), after_side=pl.lit(second.label))
    table = Table.of(
        rows,
        *notes,
        *_notes_on_sides(db, scope, first, second),
        *(found.describe() for found in strays(db) if found.producer == scope.producer),
        _note_on_margins(margin, latency_margin, scope.producer),
        "The comparison is observational: whatever else differs between the sides is in these figures too.",
    )
    return Comparison(first, second, table)


def decision_figures(decisions: Decisions) -> list[Figure]:
    with ThreadPoolExecutor(len(FAMILIES)) as pool:  # NumPy releases the interpreter's lock
        return list(chain(*pool.map(list[Figure], [family(decisions) for family in FAMILIES])))


def within_calendar(figure: Figure, calendar: Calendar) -> Figure:
    if calendar.obstacle and figure.change.low is not None:
        return replace(figure, change=figure.change.without_interval(), reason=calendar.obstacle)
    return figure


@dataclass(frozen=True)
class _Measurement:
    figures: list[Figure]
    notes: list[str]
    calendar: Calendar
    sides_with_checks: set[int]


def _measure(db: Database, before: Scope, after: Scope) -> _Measurement:
    rows = db.query("compare/decisions", before=before.value, after=after.value)
    sides_with_checks = set(rows["side"].filter(rows["chosen"]).unique())
    if sides_with_checks != {0, 1} and before.abilities.has_decision_metrics:
        figures, notes = metric_figures(db, before, after)
        notes = ["A side has no checks, so both sides come from metrics.", *notes]
        return _Measurement(figures, notes, Calendar(), sides_with_checks)
    figures, notes, calendar = [], [], Calendar()
    with ThreadPoolExecutor(1) as pool:  # DuckDB too releases that lock
        loading = pool.submit(load_records, db, before, after)
        if sides_with_checks == {0, 1}:
            decisions = Decisions(rows)
            figures, notes, calendar = decision_figures(decisions), _notes_on(decisions), decisions.calendar
    figures += record_figures(before, loading.result(), calendar)
    return _Measurement(
        [within_calendar(each, calendar) for each in figures], notes, calendar, sides_with_checks
    )


def _figures(db: Database, before: Side, after: Side, asked: Sequence[str]) -> tuple[list[Figure], list[str]]:
    """A figure for each of the producer's metrics and of those `asked` for, computable or not, and the
    notes that go with them."""
    producer, found = before.scope.producer, _measure(db, before.scope, after.scope)
    figures = found.figures
    if not any(all(figure.sizes) for figure in figures):
        has_before = 0 in found.sides_with_checks or any(figure.sizes[0] for figure in figures)
        empty = after if has_before else before
        raise UsageError(
            f"no {traffic_of(producer).missing} matches {empty.label}; `appalens status` shows what is loaded"
        )
    is_cohort = before.cohort or after.cohort
    if (
        found.calendar.compares_other_weekdays
        and not is_cohort
        and any(each.change.is_clear for each in figures)
    ):
        earlier = _a_week_earlier(db, before.scope, after.scope)
        figures = [_beyond(figure, earlier.get((figure.metric, figure.tool))) for figure in figures]
    if before.scope.traits or after.scope.traits:
        # Two agents or workflows may share nothing at all. Then the figures count as they are.
        shares_nothing = Difference()
        figures = [
            replace(each, like_for_like=None) if each.like_for_like == shares_nothing else each
            for each in figures
        ]

    shown = {metric.name for metric in metrics_of(before.scope)}
    figures = [figure for figure in figures if figure.metric in shown]
    measured = {figure.metric for figure in figures}
    if before.scope.abilities.has_decision_metrics:
        lacking = "needs checks, which metrics do not hold"
    else:
        lacking = "needs decisions on both sides"
    for name in METRICS:
        if name in shown and name not in measured:
            figures.append(Figure(name, reason=lacking))
        elif name not in shown and name in asked:
            figures.append(Figure(name, reason=f"{producer} does not record it"))
    return figures, found.notes


def _a_week_earlier(db: Database, before: Scope, after: Scope) -> dict[tuple[str, str | None], Difference]:
    """The same comparison a week earlier, by metric and tool, if the store has it and no policy changed then.
    It shows what the days of the week do by themselves, such as a batch job on Wednesdays."""
    everything = replace(before, policies=None, since=None, until=None)
    periods = db.query(
        "compare/week_earlier", before=before.value, after=after.value, everything=everything.value
    )
    if periods.height < 2 or not periods["decisions"].min() or periods["policy_ids"].explode().n_unique() > 1:
        return {}
    earlier = [
        replace(everything, since=since, until=until) for since, until in periods["since", "until"].rows()
    ]
    return {(figure.metric, figure.tool): figure.change for figure in _measure(db, *earlier).figures}


def _beyond(figure: Figure, earlier: Difference | None) -> Figure:
    """`figure`, without its verdict if the change a week earlier would account for it."""
    if earlier is None or not figure.change.is_clear:
        return figure
    wider = figure.change.covering(figure.change.beyond(earlier))
    return figure if wider.is_clear else replace(figure, change=wider, reason=SEEN_BEFORE)


def _within_sample(figure: Figure, sample: Sample, side: Side) -> Figure:
    """`figure`, as far as the records of `side` support it."""
    if figure.change.before is None and figure.change.after is None:
        return figure
    needs, by_policy = METRICS[figure.metric].needs, side.scope.policies is not None
    if obstacle := sample.obstacle(needs, by_policy=by_policy):
        return replace(figure, change=Difference(), presence=None, reason=obstacle)
    coverage = sample.behind(needs, by_policy=by_policy)
    if coverage.is_declared:
        return replace(figure, is_partial=True, reason=coverage.describe())
    return figure


def _without_failures(figure: Figure) -> Figure:
    if METRICS[figure.metric].counts_failures:
        return replace(figure, change=Difference(), presence=None, reason=NO_FAILURES)
    return figure


def _note_on_margins(margin: float | None, latency_margin: float | None, producer: str) -> str:
    points = 100 * (RATE_MARGIN if margin is None else margin)
    percent = 100 * (RELATIVE_MARGIN if latency_margin is None else latency_margin)
    return (
        f"Intervals are 95%. 'same' means that one lies within ±{points:g} points for a rate, or "
        f"±{percent:g}% of before for {'a p95' if producer == 'appa' else 'a time or an amount'}."
    )


def _notes_on_sides(db: Database, scope: Scope, before: Side, after: Side) -> Iterator[str]:
    if any(side.cohort and side.cohort.attribute in TRAITS for side in (before, after)):
        yield "The sides may have been given different tasks, which the files do not show."
        return
    if before.cohort or after.cohort:
        yield "Split by a resource attribute: each side holds whatever policies ran there."
        return
    if not scope.abilities.has_policies:
        yield f"Split by time: a {traffic_of(scope.producer).item} goes by its start, and END is excluded."
        return
    if not (before.by_policy and after.by_policy):
        yield "Split by time: each side holds whatever policies ran in its period, which excludes END."
        return
    [(unnamed, errors, backwards)] = db.rows(
        "compare/doubts", scope=scope.value, before=before.scope.value, after=after.scope.value
    )
    if unnamed:
        yield (
            f"Checks that name no policy, and so are on neither side: {unnamed:,} (errors: {errors:,}). "
            "They lost their span, or failed before a policy was loaded."
        )
    if backwards:
        yield "The side before ran later than the side after: check that they are the right way round."


def _notes_on(decisions: Decisions) -> list[str]:
    notes = []
    if (left_out := (decisions.time_weights == 0).mean()) > 0:
        notes.append(
            f"Like for like, {left_out:.0%} of the checks are left out, as the other side has no traffic "
            "on such days or at such hours."
        )
    stuck, unrefused = (
        decisions.by_conversation(decisions.flags(name))[:, 1:] > 0 for name in ("stuck", "stuck_unrefused")
    )
    before, after = (stuck & ~unrefused).sum(axis=1)
    if before or after:
        notes.append(
            f"Of the stuck conversations, {before:,} before and {after:,} after were refused an approval, "
            "which is the policy working."
        )
    if decisions.kinded.any() and (unknown := int((decisions.decided & ~decisions.kinded).sum())):
        notes.append(
            f"{unknown:,} decisions lack their span: block rates leave them out, and stuck rates may be low."
        )
    return notes
