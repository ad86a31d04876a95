"""What happens around the checks: remedies, external calls, failures and hooks."""

from __future__ import annotations

from dataclasses import dataclass, replace

import polars as pl

from appalens.analysis import appa_metrics
from appalens.analysis.grouping import By, Grouping
from appalens.analysis.log_only import LOAD_MORE, log_only
from appalens.analysis.scope import Scope
from appalens.notes import nothing_matches
from appalens.questions.appa import (
    ANNOTATORS,
    APPROVALS,
    EXTERNALS,
    FAILURES,
    FUNNEL_STEPS,
    HOOKS,
    REMEDIES,
    REMEDY_FUNNEL,
    REMEDY_OUTCOMES,
)
from appalens.store.database import Database
from appalens.table import Table


@dataclass(frozen=True)
class _Counter:
    """An instrument of APPA's that stands in for missing events."""

    name: str
    attributes: tuple[str, ...]
    total: str  # the column for its total
    outcomes: tuple[str, ...] = ()  # values of its attribute `outcome` that get a column each
    is_repeat: pl.Expr | None = None  # marks the totals that count an event a second time

    def stand_in(
        self, db: Database, scope: Scope, grouping: Grouping, empty: pl.DataFrame, **figures: pl.Expr
    ) -> Table | None:
        split = Grouping(tuple(grouping.of_metrics(*self.attributes)))
        keys = list(dict.fromkeys([*split.chosen, *self.attributes]))
        counts = appa_metrics.counter_totals(db, scope, self.name, by=keys)
        once = counts if self.is_repeat is None else counts.filter(~self.is_repeat)
        rows = once.group_by(*split.keys, source=pl.lit("metrics")).agg(
            pl.sum("total").alias(self.total),
            *(pl.col("total").filter(outcome=name).sum().alias(name) for name in self.outcomes),
        )
        totals = Table.of(split.arrange(db, rows, self.total), *counts.notes)
        caveat = (
            f"There are only metrics, which give counts by {', '.join(self.attributes)}, time and resource."
        )
        return appa_metrics.stand_in(db, scope, grouping, empty, totals, caveat, **figures)


_ATTEMPTS = _Counter(appa_metrics.REMEDIES, ("outcome",), "attempts", REMEDY_OUTCOMES)
_CALLS = _Counter(appa_metrics.EXTERNALS, ("role", "outcome"), "calls", ("answered", "no_answer"))
# A store fault that ends a check is counted by the store, and again by the check as one of these errors.
_FROM_THE_STORE = ["storage", "contended", "untrusted_log", "policy_unavailable"]
_FAILURES = _Counter(
    appa_metrics.FAILURES,
    ("component", "error_type"),
    "failures",
    is_repeat=pl.col("component").eq_missing("policy_check")
    & pl.col("error_type").is_in(_FROM_THE_STORE, nulls_equal=True)
    & ((pl.col("component") == "store") & (pl.col("total") > 0)).any(),
)


def remedies(db: Database, scope: Scope, *, by: By = None) -> Table:
    """Attempts, their outcomes and the time that agents waited for them."""
    grouping = Grouping.for_question(REMEDIES, by)
    rows = grouping.rows(db, "remedies/attempts", scope, "attempts")
    if rows.height:
        notes = []
        if rows["unmatched"].sum():
            notes.append("An unmatched attempt has no tool: no loaded denial made its offer. That is normal.")
        if rows["no_answer"].has_nulls():
            notes.append(
                "The event log has no times, and no attempt that went unanswered or was refused. Where it is "
                f"the only record, the success rate is of the other attempts. {LOAD_MORE}"
            )
        return Table.of(rows, *notes)
    rate = (pl.col("executed") / pl.col("attempts")).fill_nan(None)
    if (totals := _ATTEMPTS.stand_in(db, scope, grouping, rows, success_rate=rate)) is not None:
        return totals
    counts = ("attempts", "conversations", *REMEDY_OUTCOMES, "unmatched")
    none = _none(db, grouping, rows, counts, "remedy attempts")
    return Table.of(none.with_columns(source=pl.lit("events")), *none.notes)


def remedy_funnel(db: Database, scope: Scope, *, by: By = None) -> Table:
    """How many denials had an offer, an attempt, an executed remedy, and then an allowed call."""
    grouping = Grouping.for_question(REMEDY_FUNNEL, by)
    rows = grouping.rows(db, "remedies/funnel", scope, "denied")
    if rows.is_empty():
        return _none(db, grouping, rows, (*FUNNEL_STEPS, "conversations"), "denials")
    notes = ["Each step counts denials. The last counts those that a later allowed check ended."]
    if unknown := rows["offers_unknown"].sum():
        notes.append(f"Denials without a log or span event, whose offers are unknown: {unknown:,}.")
    if (rows["allowed"].is_null() & rows["executed"].is_not_null()).any():
        notes.append("Whether the call was then allowed is unknown where a denial names no conversation.")
    return Table.of(rows, *notes)


def approvals(db: Database, scope: Scope, *, by: By = None) -> Table:
    """Requests for approval and their answers. By tool unless `by` says otherwise."""
    grouping = Grouping.for_question(APPROVALS, by)
    rows = grouping.rows(db, "remedies/approvals", scope, "asked", every_tool=replace(scope, tool=None).value)
    if rows.is_empty():
        return _none(db, grouping, rows, ("asked", "approved", "refused"), "approvals")
    return Table.of(rows)


def externals(db: Database, scope: Scope, *, by: By = None) -> Table:
    """Calls to externals and how many went unanswered. By name and role unless `by` says otherwise."""
    grouping = Grouping.for_question(EXTERNALS, by)
    rows = grouping.rows(db, "runtime/externals", scope, "no_answer", "calls")
    with_outcome = pl.col("answered").sum() + pl.col("no_answer").sum()
    if rows.select(pl.col("calls").sum() > with_outcome).item():
        return Table.of(rows, "Without its log or span event, the outcome of a call is unknown.")
    if rows.height:
        return Table.of(rows)
    if by is None:  # the counter does not name the external
        grouping = Grouping(("role",))
    rate = (pl.col("no_answer") / pl.col("calls")).fill_nan(None)
    if (totals := _CALLS.stand_in(db, scope, grouping, rows, no_answer_rate=rate)) is not None:
        return totals
    return Table.of(rows, _nothing_seen(db, scope, "external calls"))


def failures(db: Database, scope: Scope, *, by: By = None) -> Table:
    """Runtime failures. By component, error type and operation unless `by` says otherwise."""
    grouping = Grouping.for_question(FAILURES, by)
    rows = grouping.rows(db, "runtime/failures", scope, "failures")
    if rows.is_empty():
        if by is None:  # the counter does not name the operation
            grouping = Grouping(_FAILURES.attributes)
        if (totals := _FAILURES.stand_in(db, scope, grouping, rows)) is not None:
            return totals
    if untyped := db.query("denials/unknowns", scope=scope.value)["error_type"].item():
        return Table.of(rows, f"Checks that ended in error but have no failure record: {untyped:,}.")
    if rows.is_empty():
        return Table.of(rows, _nothing_seen(db, scope, "failures"))
    return Table.of(rows)


def hooks(db: Database, scope: Scope, *, by: By = None) -> Table:
    """Hooks served, refusals and withheld results. By hook event unless `by` says otherwise."""
    grouping = Grouping.for_question(HOOKS, by)
    rows = grouping.rows(db, "runtime/hooks", scope, "hooks")
    notes: list[str] = []
    if rows.is_empty():
        notes += [nothing_matches("hooks"), "An embedded runtime records no hooks."]
    if rows["denied"].sum():
        notes.append(
            "Denied hooks include some check errors and calls stopped before any check, "
            "so they are more than the denials."
        )
    return Table.of(rows, *notes)


def annotators(db: Database, scope: Scope, *, by: By = None) -> Table:
    """What the event log says that annotators answered."""
    grouping = Grouping.for_question(ANNOTATORS, by)
    rows = grouping.rows(db, "runtime/annotators", scope, "calls")
    notes: list[str] = []
    if rows.is_empty():
        notes.append(nothing_matches("annotators"))
        notes.append("Only the runtime's event log, appa.db, holds the answers of annotators.")
    if rows["inconsistent"].sum():
        notes.append(
            "Inconsistent counts the identical calls that got different answers. An annotator may read "
            "context beside the arguments, so both answers can be right."
        )
    if rows["untimed"].sum():
        notes.append("The event log has no times. The runtime's stderr log or its telemetry would give them.")
    return Table.of(rows, *notes)


def _nothing_seen(db: Database, scope: Scope, what: str) -> str:
    if log_only(db, scope).hides_failures:
        return f"The event log records no {what}, so there may have been some. {LOAD_MORE}"
    return nothing_matches(what)


def _none(db: Database, grouping: Grouping, empty: pl.DataFrame, counts: tuple[str, ...], what: str) -> Table:
    """Counts of 0 where remedies would have been seen, and NULL where they would not."""
    [(would_be_seen,)] = db.rows("remedies/recorded")
    if would_be_seen:
        return Table.of(grouping.or_zeros(empty, *counts), nothing_matches(what))
    unknown = "The store has no logs or span events of APPA, so this is unknown."
    return Table.of(grouping.or_zeros(empty), unknown)
