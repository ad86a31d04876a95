"""Gathers the figures of a comparison and gives each its verdict."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain, groupby
from typing import Any

import polars as pl

from appalens.analysis.comparison.decisions import Decisions
from appalens.analysis.comparison.figures import BAD_DIRECTIONS, Figure
from appalens.analysis.comparison.records import metric_figures, record_figures
from appalens.analysis.comparison.sides import Side, resolve_sides
from appalens.analysis.scope import Scope
from appalens.analysis.stats.changes import benjamini_hochberg, is_discovery
from appalens.analysis.stats.depth import ENOUGH_CONVERSATIONS
from appalens.errors import UsageError, check_choice
from appalens.store.database import Database
from appalens.table import Table

MARGIN = 0.02
LATENCY_MARGIN = 0.1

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
    margin: float = MARGIN,
    latency_margin: float = LATENCY_MARGIN,
    fail_on: Sequence[str] = (),
) -> Comparison:
    """One row per metric, then the per-tool rows. Raises `UsageError` where there are no two sides."""
    for metric in fail_on:
        check_choice("the metric to fail on", metric, BAD_DIRECTIONS)
    for name, value in (("margin", margin), ("latency margin", latency_margin)):
        if not 0 <= value < 1:
            raise UsageError(f"the {name} cannot be {value}; give a fraction below 1, such as 0.05")
    first, second = resolve_sides(db, scope, before, after)
    figures, notes = _figures(db, first, second)
    rows = pl.DataFrame(list(judged(figures, margin, latency_margin, fail_on)), _COLUMNS)
    rows = rows.with_columns(before_side=pl.lit(first.label), after_side=pl.lit(second.label))
    table = Table.of(
        rows,
        *notes,
        *_notes_on_sides(db, scope, first, second),
        f"Intervals are 95%. 'same' means that one lies within ±{margin * 100:g} points for a rate, or "
        f"±{latency_margin * 100:g}% of before for a p95.",
        "The comparison is observational: whatever else differs between the sides is in these figures too.",
    )
    return Comparison(first, second, table)


def judged(
    figures: Sequence[Figure], margin: float, latency_margin: float, fail_on: Sequence[str] = ()
) -> Iterator[dict[str, Any]]:
    """The rows of the result. The tools of one metric are tested as a family."""
    order = list(BAD_DIRECTIONS)

    def family(figure: Figure) -> tuple[bool, int]:
        return figure.tool is not None, order.index(figure.metric)

    for (per_tool, _), members in groupby(sorted(figures, key=family), family):
        listed = list(members)
        for figure, q_value in zip(listed, benjamini_hochberg([f.change.p for f in listed]), strict=True):
            change, reason = figure.change, figure.reason
            within = latency_margin * (change.before or 0) if figure.metric.endswith("_s") else margin
            verdict = figure.presence or change.verdict(within)
            if per_tool and verdict in ("up", "down") and not is_discovery(q_value):
                verdict, reason = "inconclusive", "could be chance, given the number of tools compared"
            gated = not per_tool and figure.metric in fail_on
            yield {
                "metric": figure.metric,
                "tool": figure.tool,
                **{key: getattr(change, key) for key in ("before", "after", "change", "low", "high")},
                "verdict": verdict,
                "margin": None if change.change is None else within,
                "q_value": q_value if per_tool else None,
                **dict(
                    zip(("before_conversations", "after_conversations"), figure.conversations, strict=True)
                ),
                **dict(zip(("before_n", "after_n"), figure.sizes, strict=True)),
                "bad_direction": BAD_DIRECTIONS[figure.metric],
                "gate": _gate(figure, verdict) if gated else None,
                "reason": reason,
            }


def _gate(figure: Figure, verdict: str) -> str:
    if figure.change.change is None:
        return "not_computable"
    if verdict == BAD_DIRECTIONS[figure.metric]:
        return "failed"
    return "inconclusive" if verdict == "inconclusive" else "passed"


def _figures(db: Database, before: Side, after: Side) -> tuple[list[Figure], list[str]]:
    """Every metric, computable or not, and the notes that go with them."""
    producer = before.scope.producer
    rows = db.query("compare/decisions", before=before.scope.value, after=after.scope.value)
    present = set(rows["side"].filter(rows["chosen"]).unique())
    if len(present) == 2:
        with ThreadPoolExecutor(3) as pool:  # DuckDB and NumPy release the interpreter's lock
            records = [record_figures(db, before.scope, after.scope)] if producer == "appa" else []
            recorded = pool.map(list[Figure], records)
            decisions = Decisions(rows)
            decided = pool.map(list[Figure], decisions.families())
            figures, notes = list(chain(*decided, *recorded)), _notes_on(decisions)
        lacking = f"{producer} does not record it"
    else:
        figures, notes = metric_figures(db, before.scope, after.scope) if producer == "appa" else ([], [])
        if not any(all(figure.sizes) for figure in figures):
            present |= {side for figure in figures for side in (0, 1) if figure.sizes[side]}
            empty = after if present == {0} else before
            raise UsageError(f"no decision matches {empty.label}; `appalens status` shows what is loaded")
        notes.insert(0, "A side has no checks, so both sides come from metrics.")
        lacking = "needs checks, which metrics do not hold"
    found = {figure.metric for figure in figures}
    figures += [Figure(metric, reason=lacking) for metric in BAD_DIRECTIONS if metric not in found]
    return figures, notes


def _notes_on_sides(db: Database, scope: Scope, before: Side, after: Side) -> Iterator[str]:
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
