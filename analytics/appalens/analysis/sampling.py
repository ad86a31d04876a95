"""Whether the records are a sample of the checks, and which figures such a sample can support.

A sample shows in three ways: logs tell of checks whose spans are missing, the records declare their chance
of having been kept, or the metrics count more checks with another share of denials.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import sqrt

import polars as pl

from appalens.analysis.scope import Scope
from appalens.once import only_once
from appalens.questions.metric import Needs
from appalens.store.database import Database
from appalens.table import Table

FEWEST_MISSING = 10  # checks; fewer are a loss, which intervals and notes allow for
NOTABLY_THIN = 0.1  # the missing share from which conversations cannot be followed
NOTABLE_DISTORTION = 0.1  # of a share, relative to its value among all checks
FEWEST_ASTRAY = 5  # checks too many or too few of some sort; with fewer, a z means nothing
CLEAR_Z = 3.3  # p < 0.001

# What samplers select on: each column of the tallies, in words.
_TRAITS = {"denied": "denials", "errors": "errors", "slow": "slow checks"}
_UNKNOWN = {
    Needs.OUTCOMES: "Rates and times are unknown",
    Needs.KINDS: "What only spans show is unknown",
    Needs.CONVERSATIONS: "Whether conversations got stuck is unknown",
}


@dataclass(frozen=True)
class Coverage:
    """How well some records stand for all the checks."""

    records: str = "records"
    kept: float = 1.0  # the share of the checks that they show
    is_thin: bool = False
    is_declared: bool = False
    bias: str | None = None  # in words

    @property
    def is_partial(self) -> bool:
        return self.is_thin or self.bias is not None

    def describe(self) -> str:
        if self.bias:
            return f"the {self.records} are a biased sample: {self.bias}"
        sample = "declared sample" if self.is_declared else "sample"
        return f"the {self.records} are a {sample}, of about {self.kept:.0%} of the checks"


@dataclass(frozen=True)
class Sample:
    spans: Coverage = Coverage()
    checks: Coverage = Coverage()  # spans and logs together

    def behind(self, needs: Needs, *, by_policy: bool) -> Coverage:
        """The records that a figure rests on. Only spans name the policy."""
        if needs is Needs.OUTCOMES and not by_policy:
            return self.checks
        return self.spans

    def obstacle(self, needs: Needs, *, by_policy: bool) -> str | None:
        """Why a figure would be wrong, if it would."""
        coverage = self.behind(needs, by_policy=by_policy)
        if coverage.bias or (coverage.is_thin and needs is Needs.CONVERSATIONS):
            return coverage.describe()
        return None

    def restrict(self, rows: Table, figures: Mapping[Needs, Sequence[str]], *, by_policy: bool) -> Table:
        """`rows` with NULL in each of the `figures` that would be wrong, and with notes that say why."""
        notes = []
        for needs, columns in figures.items():
            if obstacle := self.obstacle(needs, by_policy=by_policy):
                emptied = rows.with_columns(pl.lit(None, rows.schema[name]).alias(name) for name in columns)
                rows = Table.of(emptied, *rows.notes)
                notes.append(f"{_UNKNOWN[needs]}: {obstacle}.")
        counted = self.behind(Needs.OUTCOMES, by_policy=by_policy)
        if counted.is_partial:
            notes.append(f"Counts are low, as {counted.describe()}.")
        if counted.is_partial and not self.checks.is_partial:
            notes.append("The logs are complete, but name no policy: select by time instead.")
        return Table.of(rows, *notes)


@only_once
def sample_of(db: Database, scope: Scope) -> Sample:
    if scope.producer != "appa":
        return Sample()
    [(declared, without_span, only_in_metrics)] = db.rows("sampling/signs")
    if only_in_metrics >= FEWEST_MISSING and (biased := _bias_against_metrics(db, scope)):
        return Sample(biased, biased)
    if not declared and without_span < FEWEST_MISSING:
        return Sample()
    rows = db.query("sampling/tallies", scope=scope.value, any_policy=replace(scope, policies=None).value)
    # Samplers draw one random number per trace, so a check is kept with the greater of its two chances.
    chance = pl.max_horizontal(
        pl.when("has_span").then("span_chance"), pl.when("has_log").then("log_chance")
    ).fill_null(1)
    rows = rows.with_columns(stands_for=1 / chance, span_stands_for=1 / pl.col("span_chance"))
    checks = _coverage("records", seen=rows, whole=rows, is_declared=bool((rows["stands_for"] > 1).any()))
    # An hour without any span was not exported, which is no sample.
    traced = rows.filter("in_hour_with_spans")
    seen = traced.filter("has_span")
    is_declared = bool((seen["span_chance"] < 1).any())
    by_logs = _coverage("spans", seen=seen, whole=traced, is_declared=is_declared)
    if by_logs.is_partial:
        return Sample(by_logs, checks)
    declared = seen.with_columns(stands_for="span_stands_for")
    return Sample(_coverage("spans", seen=seen, whole=declared, is_declared=is_declared), checks)


def _bias_against_metrics(db: Database, scope: Scope) -> Coverage | None:
    """Fewer checks alone prove no sample, as the files may hold the whole traces of just some processes."""
    any_check = replace(scope, policies=None, tool=None)
    rows = db.query("sampling/counted", scope=scope.value, any_check=any_check.value)
    rows = rows.with_columns(stands_for=1)
    seen, whole = rows.filter(by_metrics=False), rows.filter(by_metrics=True)
    coverage = _coverage("records", seen=seen, whole=whole, is_declared=False)
    return coverage if coverage.is_thin and coverage.bias else None


def _coverage(records: str, *, seen: pl.DataFrame, whole: pl.DataFrame, is_declared: bool) -> Coverage:
    """Each check of `whole` stands for some number of checks, of which those in `seen` were kept."""
    kept, total = float(seen["checks"].sum()), _estimated(whole, "checks")
    missing = total - kept
    if not kept or missing <= 0 or (missing < FEWEST_MISSING and not is_declared):
        return Coverage()
    is_thin = missing / total >= NOTABLY_THIN
    for column, words in _TRAITS.items():
        if column not in whole.columns:
            continue
        share, true_share = float(seen[column].sum()) / kept, _estimated(whole, column) / total
        # The standard error of a fair draw of `kept` from `total`, without replacement.
        error = sqrt(true_share * (1 - true_share) / kept * missing / total)
        if abs(share - true_share) > max(
            CLEAR_Z * error, NOTABLE_DISTORTION * true_share, FEWEST_ASTRAY / kept
        ):
            bias = f"{words} are {share:.1%} of them, but {true_share:.1%} of all checks"
            return Coverage(records, kept / total, is_thin, is_declared, bias)
    return Coverage(records, kept / total, is_thin, is_declared and is_thin)


def _estimated(rows: pl.DataFrame, column: str) -> float:
    return float((rows[column] * rows["stands_for"]).sum())
