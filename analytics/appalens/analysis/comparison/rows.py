"""Gathers the figures of a comparison and gives each its verdict."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import polars as pl

from appalens.analysis.clocks import strays
from appalens.analysis.comparison.decisions import Decisions
from appalens.analysis.comparison.figures import Figure
from appalens.analysis.comparison.outcomes import latency_figures, rate_figures
from appalens.analysis.comparison.records import metric_figures, metrics_of, record_figures
from appalens.analysis.comparison.sides import Side, resolve_sides
from appalens.analysis.comparison.stuck import stuck_figures
from appalens.analysis.log_only import NO_FAILURES, log_only, notes_on_period
from appalens.analysis.sampling import Sample, sample_of
from appalens.analysis.scope import Scope
from appalens.analysis.stats.changes import Difference, benjamini_hochberg, is_discovery
from appalens.analysis.stats.depth import ENOUGH_CONVERSATIONS
from appalens.errors import UsageError, check_choice
from appalens.questions.compared import METRICS, TRAITS, traffic_of
from appalens.questions.metric import RATE_MARGIN, RELATIVE_MARGIN, OverItems
from appalens.store.database import Database
from appalens.table import Table

# The figures that come from decisions, in groups that are worked out side by side, the slowest first.
FAMILIES = (stuck_figures, rate_figures, latency_figures)

_COLUMNS = {
    **dict.fromkeys(["metric", "tool"], pl.String),
    **dict.fromkeys(["before", "after", "change", "low", "high"], pl.Float64),
    "verdict": pl.String,
    **dict.fromkeys(["margin", "q_value"], pl.Float64),
    **dict.fromkeys(["before_conversations", "after_conversations", "before_n", "after_n"], pl.Int64),
    **dict.fromkeys(["bad_direction", "gate", "reason"], pl.String),
}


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
        notes += notes_on_period(db, side.scope)
    rows = pl.DataFrame(list(judged(figures, margin, latency_margin, fail_on)), _COLUMNS)
    rows = rows.with_columns(before_side=pl.lit(first.label), after_side=pl.lit(second.label))
    table = Table.of(
        rows,
        *notes,
        *_notes_on_sides(db, scope, first, second),
        *(found.describe() for found in strays(db) if found.producer == scope.producer),
        *_notes_on_mix(rows),
        _note_on_margins(margin, latency_margin, scope.producer),
        "The comparison is observational: whatever else differs between the sides is in these figures too.",
    )
    return Comparison(first, second, table)


def judged(
    figures: Sequence[Figure],
    margin: float | None = None,
    latency_margin: float | None = None,
    fail_on: Sequence[str] = (),
) -> Iterator[dict[str, Any]]:
    """The rows of the result: the overall ones, then those of tools, which are tested as a family."""

    def row(figure: Figure, q_value: float | None = None) -> dict[str, Any]:
        metric, change, reason = METRICS[figure.metric], figure.change, figure.reason
        within = metric.margin_at(change.before, rate=margin, relative=latency_margin)
        verdict = figure.presence or change.verdict(within)
        if figure.tool is not None and verdict in ("up", "down") and not is_discovery(q_value):
            verdict, reason = "inconclusive", "could be chance, given the number of tools compared"
        is_gated = figure.tool is None and metric.name in fail_on
        before_conversations, after_conversations = figure.conversations
        before_n, after_n = figure.sizes
        return {
            "metric": metric.name,
            "tool": figure.tool,
            "before": change.before,
            "after": change.after,
            "change": change.change,
            "low": change.low,
            "high": change.high,
            "verdict": verdict,
            "margin": None if change.change is None else within,
            "q_value": q_value,
            "before_conversations": before_conversations,
            "after_conversations": after_conversations,
            "before_n": before_n,
            "after_n": after_n,
            "bad_direction": metric.bad_direction,
            "gate": _gate(figure, verdict) if is_gated else None,
            "reason": reason,
        }

    overall = {figure.metric: figure for figure in figures if figure.tool is None}
    yield from (row(overall[name]) for name in METRICS if name in overall)
    for name in METRICS:
        of_tools = [figure for figure in figures if figure.metric == name and figure.tool is not None]
        yield from map(row, of_tools, benjamini_hochberg([figure.change.p for figure in of_tools]))


def _gate(figure: Figure, verdict: str) -> str:
    if figure.change.change is None or figure.is_partial:
        return "not_computable"
    if verdict == METRICS[figure.metric].bad_direction:
        return "failed"
    return "inconclusive" if verdict == "inconclusive" else "passed"


def _figures(db: Database, before: Side, after: Side, asked: Sequence[str]) -> tuple[list[Figure], list[str]]:
    """A figure for each of the producer's metrics and of those `asked` for, computable or not, and the
    notes that go with them."""
    producer = before.scope.producer
    rows = db.query("compare/decisions", before=before.scope.value, after=after.scope.value)
    sides_with_checks = set(rows["side"].filter(rows["chosen"]).unique())
    notes: list[str] = []
    if sides_with_checks == {0, 1}:
        with ThreadPoolExecutor(3) as pool:  # DuckDB and NumPy release the interpreter's lock
            recorded = pool.submit(list[Figure], record_figures(db, before.scope, after.scope))
            decisions = Decisions(rows)
            decided = pool.map(list[Figure], [family(decisions) for family in FAMILIES])
            figures, notes = [*chain(*decided), *recorded.result()], _notes_on(decisions)
    elif before.scope.abilities.has_decision_metrics:
        figures, notes = metric_figures(db, before.scope, after.scope)
        notes = ["A side has no checks, so both sides come from metrics.", *notes]
    else:
        figures = list(record_figures(db, before.scope, after.scope))
    if not any(all(figure.sizes) for figure in figures):
        has_before = 0 in sides_with_checks or any(figure.sizes[0] for figure in figures)
        empty = after if has_before else before
        raise UsageError(
            f"no {traffic_of(producer).missing} matches {empty.label}; `appalens status` shows what is loaded"
        )

    shown = {metric.name for metric in metrics_of(before.scope)}
    figures = [figure for figure in figures if figure.metric in shown]
    found = {figure.metric for figure in figures}
    if before.scope.abilities.has_decision_metrics:
        lacking = "needs checks, which metrics do not hold"
    else:
        lacking = "needs decisions on both sides"
    for name in METRICS:
        if name in shown and name not in found:
            figures.append(Figure(name, reason=lacking))
        elif name not in shown and name in asked:
            figures.append(Figure(name, reason=f"{producer} does not record it"))
    return figures, notes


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


def _notes_on_mix(rows: pl.DataFrame) -> Iterator[str]:
    """Where a figure over runs moved, and not within the workflows."""
    overall = {row["metric"]: row for row in rows.filter(pl.col("tool").is_null()).iter_rows(named=True)}
    for name, row in overall.items():
        adjusted = overall.get(METRICS[name].adjusted or "")
        if not isinstance(METRICS[name].estimator, OverItems) or adjusted is None or adjusted["low"] is None:
            continue
        if row["verdict"] in ("up", "down") and adjusted["verdict"] != row["verdict"]:
            yield f"{name} is {row['verdict']}, but not at equal workflow mix: the mix may be the cause."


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
    if decisions.is_depth_limited and not decisions.common.all():
        notes.append(
            f"Adjusted rates and per-tool rows use the depths that {ENOUGH_CONVERSATIONS} conversations "
            f"reach on each side: up to {decisions.depth[decisions.common].max(initial=0):,}, "
            f"{decisions.common.mean():.0%} of the checks."
        )
    if decisions.kinded.any() and (unknown := int((decisions.decided & ~decisions.kinded).sum())):
        notes.append(
            f"{unknown:,} decisions lack their span: block rates leave them out, and stuck rates may be low."
        )
    return notes
