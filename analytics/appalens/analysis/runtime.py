"""What happens around the checks: remedies, external calls, failures and hooks."""

from __future__ import annotations

import polars as pl

from appalens.analysis.appa_metrics import EXTERNALS, FAILURES, REMEDIES, are_unknowable, counter_totals
from appalens.analysis.declared import answer
from appalens.analysis.grouping import SHARED, By, Grouping, nothing_matches, shaped_like
from appalens.analysis.scope import Scope
from appalens.questions.appa import HOOKS
from appalens.store.database import Database
from appalens.table import Table

REMEDY_OUTCOMES = ("executed", "declined", "no_answer", "refused")


def remedies(db: Database, scope: Scope, *, by: By = None) -> Table:
    """Attempts, their outcomes and the time that agents waited for them."""
    grouping = Grouping.of(by, ("outcome", "tool", *SHARED))
    rows = _events(db, scope, grouping, "remedies/attempts", "attempts")
    if rows.height:
        unmatched = "An unmatched attempt has no tool: no loaded denial made its offer. That is normal."
        return Table.of(rows, *[unmatched] * bool(rows["unmatched"].sum()))
    if counted := _counted(db, scope, grouping, REMEDIES, ("outcome",), "attempts", REMEDY_OUTCOMES):
        totals, notes = counted
        rate = (pl.col("executed") / pl.col("attempts")).fill_nan(None)
        return Table.of(shaped_like(rows, totals.with_columns(success_rate=rate)), *notes)
    counts = ("attempts", "conversations", *REMEDY_OUTCOMES, "unmatched")
    none = _none(db, grouping, rows, counts, "remedy attempts")
    return Table.of(none.with_columns(source=pl.lit("events")), *none.notes)


def remedy_funnel(db: Database, scope: Scope, *, by: By = None) -> Table:
    """How many denials had an offer, an attempt, an executed remedy, and then an allowed call."""
    grouping = Grouping.of(by, ("tool", "kind", *SHARED))
    rows = grouping.arrange(db, grouping.query(db, "remedies/funnel", scope), "denied")
    if rows.is_empty():
        steps = ("denied", "conversations", "offered", "attempted", "executed", "allowed")
        return _none(db, grouping, rows, steps, "denials")
    notes = ["Each step counts denials. The last is a heuristic: a later allowed check of the same tool."]
    if unknown := rows["offers_unknown"].sum():
        notes.append(f"Denials without a log or span event, whose offers are unknown: {unknown:,}.")
    if (rows["allowed"].is_null() & rows["executed"].is_not_null()).any():
        notes.append("Whether the call was then allowed is unknown where a denial names no conversation.")
    return Table.of(rows, *notes)


def externals(db: Database, scope: Scope, *, by: By = None) -> Table:
    """Calls to externals and how many went unanswered. By name and role unless `by` says otherwise."""
    grouping = Grouping.of(by, ("name", "role", "outcome", "error_type", "tool", *SHARED), ("name", "role"))
    rows = _events(db, scope, grouping, "runtime/externals", "no_answer", "calls")
    if rows.height:
        unknown = "Without its log or span event, the outcome of a call is unknown."
        return Table.of(rows, *[unknown] * bool(rows.select(_unaccounted_calls()).item()))
    labels = Grouping(("role",)) if by is None else grouping
    if counted := _counted(
        db, scope, labels, EXTERNALS, ("role", "outcome"), "calls", ("answered", "no_answer")
    ):
        totals, notes = counted
        rate = (pl.col("no_answer") / pl.col("calls")).fill_nan(None)
        return Table.of(shaped_like(rows, totals.with_columns(no_answer_rate=rate)), *notes)
    return Table.of(rows, nothing_matches("external calls"))


def failures(db: Database, scope: Scope, *, by: By = None) -> Table:
    """Runtime failures. By component, error type and operation unless `by` says otherwise."""
    kind = ("component", "error_type", "operation")
    grouping = Grouping.of(by, (*kind, "tool", *SHARED), kind)
    rows = _events(db, scope, grouping, "runtime/failures", "failures")
    untyped = db.query("denials/unknowns", scope=scope.value)["error_type"].item()
    missing = [f"Checks that ended in error but have no failure record: {untyped:,}."] * bool(untyped)
    if rows.height:
        return Table.of(rows, *missing)
    labels = Grouping(kind[:2]) if by is None else grouping
    if counted := _counted(db, scope, labels, FAILURES, kind[:2], "failures"):
        totals, notes = counted
        twice = (
            "In metrics, a store fault that ends a check counts under both components: do not add them up."
        )
        return Table.of(shaped_like(rows, totals), *notes, twice)
    return Table.of(rows, *missing or [nothing_matches("failures")])


def hooks(db: Database, scope: Scope, *, by: By = None) -> Table:
    """Hooks served, refusals and withheld results. By hook event unless `by` says otherwise."""
    return answer(db, scope, HOOKS, by=by)


def _none(db: Database, grouping: Grouping, empty: pl.DataFrame, counts: tuple[str, ...], what: str) -> Table:
    """Counts of 0 where remedies would have been seen, and NULL where they would not."""
    if db.rows("remedies/recorded")[0][0]:
        return Table.of(grouping.or_zeros(empty, *counts), nothing_matches(what))
    unknown = "The store has no logs or span events of APPA, so this is unknown."
    return Table.of(grouping.or_zeros(empty), unknown)


def _events(db: Database, scope: Scope, grouping: Grouping, query: str, *weights: str) -> pl.DataFrame:
    return grouping.arrange(db, grouping.query(db, query, scope), *weights).with_columns(
        source=pl.lit("events")
    )


def _unaccounted_calls() -> pl.Expr:
    return pl.col("calls").sum() - pl.col("answered").sum() - pl.col("no_answer").sum()


def _counted(
    db: Database,
    scope: Scope,
    grouping: Grouping,
    counter: str,
    labels: tuple[str, ...],
    total: str,
    outcomes: tuple[str, ...] = (),
) -> tuple[pl.DataFrame, list[str]] | None:
    """The `total` of a counter and of each of its `outcomes`, to stand in for missing events."""
    if not grouping.is_within(*labels):
        return None
    counts = counter_totals(db, scope, counter, by=list(dict.fromkeys([*grouping.chosen, *labels])))
    if are_unknowable(counts):
        no_rows = pl.DataFrame(schema=dict.fromkeys((total, *outcomes), pl.Int64))
        return grouping.or_zeros(no_rows), list(counts.notes)
    if not counts["total"].sum():
        return None
    sums = [pl.col("total").filter(pl.col("outcome") == name).sum().alias(name) for name in outcomes]
    rows = counts.group_by(*grouping.keys, source=pl.lit("metrics")).agg(pl.sum("total").alias(total), *sums)
    notes = [
        f"There are only metrics, which give counts by {', '.join(labels)}, time and resource.",
        *counts.notes,
    ]
    return grouping.arrange(db, rows, total), notes
