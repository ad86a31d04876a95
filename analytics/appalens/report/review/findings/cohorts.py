"""A version, team or other cohort that is clearly worse than the rest."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import polars as pl

from appalens.analysis.comparison import compare
from appalens.analysis.comparison.cohorts import Cohort, worse_cohorts
from appalens.analysis.denials import denials
from appalens.analysis.stats.shares import Share
from appalens.policy.wording import counted
from appalens.questions.compared import METRICS
from appalens.report.review.blame import basis_of
from appalens.report.review.facts import Facts
from appalens.report.review.findings.common import evidence, severity_of
from appalens.report.review.model import Evidence, Exhibit, Finding, Kind, Rank, Size
from appalens.report.review.policies import Policies
from appalens.report.values import percent

COHORT = Kind("cohort", Rank.BLOCKS)
MOST_COHORTS = 3


def worse_than_the_rest(facts: Facts, policies: Policies) -> Iterator[Finding]:
    for cohort in worse_cohorts(facts.db, facts.now)[:MOST_COHORTS]:
        yield _finding(facts, cohort)


def _finding(facts: Facts, cohort: Cohort) -> Finding:
    [name], affected = cohort.condition.texts(), len(cohort.affected)
    seen = facts.period(facts.now.narrowed(cohort.condition))
    sentences = [
        f"Elsewhere it was {cohort.others_affected:,} of {counted(cohort.others, 'conversation')}. That is "
        f"more than chance explains, given {counted(cohort.tried, 'comparison')} of cohorts."
    ]
    severity = severity_of(affected, facts.conversations(facts.now))
    if adjusted := METRICS[cohort.trouble.metric].adjusted:
        row = compare(facts.db, facts.now, None, name).table.row(
            by_predicate=pl.col("metric") == adjusted, named=True
        )
        if row["verdict"] == "up":
            sentences.append(f"It holds at {basis_of(adjusted)}.")
        else:
            sentences.append(f"It is not clear at {basis_of(adjusted)}, so its work may simply differ.")
            severity = severity_of(affected, facts.conversations(facts.now), at_most="medium")
    return Finding(
        kind=COHORT,
        subject=name,
        severity=severity,
        title=f"With {name}, {percent(affected / cohort.conversations)} of conversations "
        f"{cohort.trouble.words}, against {percent(cohort.others_affected / cohort.others)} elsewhere",
        size=Size(
            f"{affected:,} of its {counted(cohort.conversations, 'conversation')}{facts.under(facts.later)}",
            affected,
            Share(affected, cohort.conversations, seen.first),
        ),
        seen=seen,
        meaning=frozenset({cohort.trouble.words}),
        detail=" ".join(sentences),
        next_step="Find what differs there: the comparison shows which tools moved.",
        next_command=facts.command("compare", facts.now, after=name),
        command=facts.command("denials", facts.now, by=cohort.condition.attribute),
        gather=partial(_evidence, facts, cohort),
    )


def _evidence(facts: Facts, cohort: Cohort) -> Evidence:
    attribute, metric = cohort.condition.attribute, cohort.trouble.metric
    rows = facts.ask(denials, facts.now, by=attribute)
    shown = rows.rename({attribute: "cohort"})
    exhibit = Exhibit.of(
        "cohorts",
        f"By {attribute}",
        shown,
        "cohort conversations stuck_conversations errors stuck_rate error_rate",
        facts.command("denials", facts.now, by=attribute),
        lambda charts: charts.bars(shown, ["cohort"], [metric], METRICS[metric].label.lower()),
        notes=rows.notes,
    )
    return evidence(facts, exhibit, cohort.affected)
