"""A version, team or other cohort that is clearly worse than the rest."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import polars as pl

from appalens.analysis.cohorts import Cohort, search_cohorts
from appalens.analysis.comparison import compare
from appalens.analysis.stats.shares import AffectedShare
from appalens.english import counted
from appalens.policy.finding_ids import finding_id
from appalens.questions.compared import METRICS
from appalens.report.review.facts import Facts
from appalens.report.review.findings.common import evidence, severity_of
from appalens.report.review.model import Evidence, Exhibit, Finding, Kind, Rank, Size
from appalens.report.values import percent

COHORT = Kind("cohort", Rank.BLOCKS)
MOST_COHORTS = 3


def worse_than_the_rest(facts: Facts) -> Iterator[Finding]:
    search = search_cohorts(facts.db, facts.now)
    for cohort in search.worse[:MOST_COHORTS]:
        yield _finding(facts, cohort, search.comparisons)


def _finding(facts: Facts, cohort: Cohort, comparisons: int) -> Finding:
    count, rest = cohort.count, cohort.rest
    seen = facts.period(facts.now.narrowed(cohort.condition))
    sentences = [
        f"Elsewhere it was {rest.affected:,} of {counted(rest.among, 'conversation')}. That is more than "
        f"chance explains, given {counted(comparisons, 'comparison')} of cohorts."
    ]
    severity = severity_of(count.affected, facts.conversations(facts.now))
    if adjusted := METRICS[cohort.trouble.metric].adjusted:
        rows = compare(facts.db, facts.now, None, cohort.name).table
        if rows.row(by_predicate=pl.col("metric") == adjusted, named=True)["verdict"] == "up":
            sentences.append("It also holds among similar tasks at similar times.")
        else:
            sentences.append("Among similar tasks it is not clear, so its work or hours may simply differ.")
            severity = severity_of(count.affected, facts.conversations(facts.now), at_most="medium")
    return Finding(
        kind=COHORT,
        about=finding_id(COHORT.name, cohort.name, cohort.trouble.name),
        subject=cohort.name,
        severity="medium" if severity == "low" else severity,
        title=f"With {cohort.name}, {percent(count.share)} of conversations {cohort.trouble.words}, "
        f"against {percent(rest.share)} elsewhere",
        size=Size(
            f"{count.affected:,} of its {counted(count.among, 'conversation')}{facts.under(facts.later)}",
            count.affected,
            AffectedShare(count.affected, count.among, seen.first),
        ),
        seen=seen,
        detail=" ".join(sentences),
        next_step="Find what differs there: the comparison shows which tools moved.",
        next_command=facts.command("compare", facts.now, after=cohort.name),
        command=facts.command("cohorts", facts.now),
        gather=partial(_evidence, facts, cohort),
    )


def _evidence(facts: Facts, cohort: Cohort) -> Evidence:
    rows = pl.DataFrame(
        [
            {"cohort": name, "affected": count.affected, "conversations": count.among, "share": count.share}
            for name, count in ((cohort.name, cohort.count), ("the rest", cohort.rest))
        ]
    )
    exhibit = Exhibit.of(
        "cohort",
        f"Conversations that {cohort.trouble.words}",
        rows,
        "cohort affected conversations share",
        facts.command("cohorts", facts.now),
        lambda charts: charts.bars(rows, ["cohort"], ["share"], "share of conversations"),
    )
    return evidence(facts, exhibit, sorted(cohort.affected))
