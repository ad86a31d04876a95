"""How often calls were denied, of what kind the denials were, and how many conversations got stuck."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import polars as pl

from appalens.analysis.appa_metrics import check_totals, stand_in
from appalens.analysis.grouping import By, Grouping
from appalens.analysis.log_only import LOAD_MORE, NO_TIMES, TOLERATED_SHARE
from appalens.analysis.sampling import sample_of
from appalens.analysis.scope import Scope
from appalens.analysis.stats.rates import rates
from appalens.notes import nothing_matches
from appalens.questions.appa import DENIAL_KINDS, DENIALS
from appalens.questions.dimensions import PERIODS
from appalens.questions.metric import Needs
from appalens.store.database import Database
from appalens.table import Table


def _with_intervals(*rates: str) -> tuple[str, ...]:
    return tuple(column for rate in rates for column in (rate, f"{rate}_low", f"{rate}_high"))


_OUTCOMES = ("allowed", "denied", "errors", *DENIAL_KINDS, "kind_unknown")
_FIGURES = (
    *("checks", "conversations", "stuck_conversations", "refused_conversations", *_OUTCOMES, "decisions"),
    *_with_intervals("stuck_rate", "denial_rate", "block_rate", "error_rate"),
)
# The conversations with at least one check of an outcome. Each is unknown where that outcome's count is.
_CONVERSATIONS_WITH = {
    "denied": "denied_conversations",
    "blocked": "blocked_conversations",
    "errors": "error_conversations",
}
_NEEDS = {
    Needs.OUTCOMES: _with_intervals("denial_rate", "error_rate"),
    Needs.KINDS: _with_intervals("block_rate"),
    Needs.CONVERSATIONS: ("stuck_conversations", "refused_conversations", *_with_intervals("stuck_rate")),
}
_ONLY_METRICS = (
    "There are only metrics. They hold no conversations or kinds of denial, so there are no intervals, "
    "and the denial rate includes routine narrowing."
)


class _Rate(NamedTuple):
    name: str
    events: pl.Expr  # in each conversation
    trials: pl.Expr
    needs: str  # the figure without which the rate is unknown


def denials(db: Database, scope: Scope, *, by: By = None) -> Table:
    """Counts, and rates with 95% intervals, in one row or split as `by` says."""
    grouping = Grouping.for_question(DENIALS, by)
    sums = grouping.query(db, "denials/sums_by_gap" if "gap" in grouping.chosen else "denials/sums", scope)
    rows = _figures(sums, grouping.keys)
    if sums.is_empty():
        return _without_checks(db, scope, grouping, rows)
    notes = list(_caveats(sums, rows, scope, grouping))
    if scope.abilities.has_lone_refusals and (
        lone := db.rows("denials/lone_refusals", scope=scope.value)[0][0]
    ):
        notes.append(
            f"Denials whose request was not loaded: {lone:,}. An errors file holds no allowed requests, "
            "so load the whole logs folder."
        )
        rows = rows.with_columns(pl.when(pl.col("allowed") > 0).then(pl.col(_with_intervals("denial_rate"))))
    by_policy = scope.policies is not None or not {"policy", "gap"}.isdisjoint(grouping.chosen)
    known = sample_of(db, scope).restrict(Table.of(rows), _NEEDS, by_policy=by_policy)
    return Table.of(
        grouping.arrange(db, known, "stuck_conversations", "denied", "checks"), *known.notes, *notes
    )


def _figures(sums: pl.DataFrame, keys: list[str]) -> pl.DataFrame:
    """The figures of each group, from its conversations' sums."""
    # Ordered by content, so that floating-point sums do not depend on the order in which rows arrived.
    sums = sums[sums.hash_rows().arg_sort()].with_row_index("group")
    sums = sums.with_columns(group=pl.first("group").over(keys).rank("dense") - 1 if keys else pl.lit(0))
    seen = pl.col("known") & (pl.col("checks") > 0)
    has_spans = pl.col("with_span").sum() > 0
    kinds_known = has_spans & ((pl.col("kind_unknown").sum() == 0) | (pl.col("classified").sum() > 0))
    stuck_known = has_spans & (pl.col("stuck").any() | (pl.col("stuck").null_count() == 0))
    log_only_share = (pl.col("log_only").sum() / pl.col("checks").sum()).fill_nan(0)
    rows = sums.group_by("group", maintain_order=True).agg(
        *(pl.col(key).first() for key in keys),
        pl.col("checks", "allowed", "denied", "kind_unknown", "decisions").sum(),
        pl.when(log_only_share < 1).then(pl.col("errors").sum()),
        pl.when(kinds_known).then(pl.col(DENIAL_KINDS).sum()),
        all_errors=pl.when(log_only_share <= TOLERATED_SHARE).then(pl.col("errors").sum()),
        conversations=pl.when(seen.any()).then(seen.sum().cast(pl.Int64)),
        stuck_conversations=pl.when(stuck_known).then(pl.col("stuck").sum().cast(pl.Int64)),
        unknown_share=(seen & pl.col("stuck").is_null()).sum() / pl.col("known").sum(),
        refused_conversations=pl.when(stuck_known).then(pl.col("refused").sum().cast(pl.Int64)),
        **{
            name: pl.when(seen.any()).then((seen & (pl.col(outcome) > 0)).sum().cast(pl.Int64))
            for outcome, name in _CONVERSATIONS_WITH.items()
        },
    )
    every_kind_known = pl.col("kind_unknown").sum().over("group") == 0
    could_be_blocks = pl.when(every_kind_known).then("decisions").otherwise("classified")
    for rate in (
        _Rate("stuck_rate", pl.col("stuck").fill_null(False), pl.col("known"), "stuck_conversations"),
        _Rate("denial_rate", pl.col("denied"), pl.col("decisions"), "denied"),
        _Rate("block_rate", pl.col("blocked"), could_be_blocks, "blocked"),
        _Rate("error_rate", pl.col("errors"), pl.col("checks"), "all_errors"),
    ):
        found = rates(*sums.select("group", events=rate.events, trials=rate.trials), groups=rows.height)
        is_known = pl.col(rate.needs).is_not_null()
        rows = rows.with_columns(
            pl.when(is_known).then(pl.Series(values, nan_to_null=True)).alias(column)
            for column, values in zip(
                _with_intervals(rate.name), (found.value, found.low, found.high), strict=True
            )
        )
    # A conversation that lacks the records to tell may be stuck, so the interval reaches that much higher.
    highest = pl.col("stuck_rate_high") + pl.col("unknown_share").fill_nan(0)
    rows = rows.with_columns(stuck_rate_high=highest.clip(upper_bound=1))
    conversations_with = [
        pl.when(pl.col(outcome).is_not_null()).then(name) for outcome, name in _CONVERSATIONS_WITH.items()
    ]
    return rows.select(*keys, *_FIGURES, pl.lit("checks").alias("source"), *conversations_with)


def _without_checks(db: Database, scope: Scope, grouping: Grouping, empty: pl.DataFrame) -> Table:
    """What the metrics say, if anything."""
    nothing = grouping.arrange(db, empty, "checks")
    if "gap" in grouping.chosen:
        return Table.of(nothing, "No denial in the selection names a gap. Only APPA's spans record gaps.")
    decisions = pl.col("allowed") + pl.col("denied")
    from_metrics = stand_in(
        db,
        scope,
        grouping,
        nothing,
        check_totals(db, scope, by=grouping.of_metrics()),
        _ONLY_METRICS,
        decisions=decisions,
        kind_unknown=pl.col("denied"),
        denial_rate=(pl.col("denied") / decisions).fill_nan(None),
        error_rate=pl.col("errors") / pl.col("checks"),
    )
    if from_metrics is not None:
        return from_metrics
    zeros = grouping.or_zeros(nothing, "checks", "conversations", "allowed", "denied", "errors", "decisions")
    return Table.of(zeros.with_columns(source=pl.lit("checks")), nothing_matches("checks"))


def _caveats(sums: pl.DataFrame, rows: pl.DataFrame, scope: Scope, grouping: Grouping) -> Iterator[str]:
    checks, with_span = int(sums["checks"].sum()), int(sums["with_span"].sum())
    if "gap" in grouping.chosen:
        yield "A denial with several reasons counts under each. Rates are of the decisions with a span."
    if not scope.abilities.has_denial_kinds:
        yield f"{scope.abilities.label} has no kinds of denial: blocked, narrowing and stuck are unknown."
    elif not with_span:
        yield (
            "There are logs but no spans. Only spans hold the kind of a denial, the policy and the tool of "
            "an error, so blocked, narrowing and stuck are unknown."
        )
    else:
        if unknown := int(sums["kind_unknown"].sum()):
            yield (
                f"Denials without their span, and so of unknown kind: {unknown:,}. Where there are any, the "
                "block rate is taken over the decisions that have a span."
            )
        if sums["stuck"].has_nulls():
            yield "Records do not show whether some conversations got stuck. The interval allows for them."
    if log_only := int(sums["log_only"].sum()):
        yield (
            f"Only the event log shows {log_only:,} of {checks:,} checks. It records no errors, so the error "
            f"rate is unknown where they are more than {TOLERATED_SHARE:.0%} of a row. {LOAD_MORE}"
        )
        if any(rows[key].has_nulls() for key in grouping.keys if key in PERIODS):
            yield NO_TIMES
    if unplaced := int(sums.filter(~pl.col("known"))["checks"].sum()):
        yield f"{unplaced:,} of {checks:,} checks name no conversation. Intervals treat them as one."
    if undecided := checks - sum(int(sums[name].sum()) for name in ("allowed", "denied", "errors")):
        yield f"Neither allowed, denied nor an error (never finished, or not answered): {undecided:,}."
    if 0 in rows["decisions"]:
        yield "A row with no allowed or denied check has no denial rate."
    if rows.filter(pl.col("decisions") > 0)["denial_rate_low"].has_nulls():
        yield "An interval needs at least two conversations."
