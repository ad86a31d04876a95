"""Searches the values of resource attributes for a cohort that is clearly worse than the rest."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from math import log

import polars as pl

from appalens.analysis.conditions import Condition
from appalens.analysis.sampling import sample_of
from appalens.analysis.scope import Scope
from appalens.analysis.stats.shares import AffectedShare
from appalens.notes import Note
from appalens.questions.departures import TROUBLES, CohortTrouble
from appalens.questions.metric import RATE_MARGIN
from appalens.store.database import Database
from appalens.table import Table

FALSE_ALARMS = 0.05  # shared among all the cohorts and troubles that are tried
FEWEST_CONVERSATIONS = 5

_SCHEMA = {
    **dict.fromkeys(["cohort", "trouble"], pl.String),
    **dict.fromkeys(["affected", "conversations"], pl.Int64),
    "share": pl.Float64,
    **dict.fromkeys(["rest_affected", "rest_conversations"], pl.Int64),
    "rest_share": pl.Float64,
    "comparisons": pl.Int64,
}
_ALL_ALIKE = "No resource attribute tells the conversations in the selection apart."
_SEVERAL_POLICIES = Note(
    "Several policies ran, so a cohort may differ only by its policy.",
    terminal="Give --policy to rule that out.",
)


@dataclass(frozen=True)
class Cohort:
    condition: Condition
    trouble: CohortTrouble
    affected: frozenset[str]  # conversations
    count: AffectedShare
    rest: AffectedShare

    @property
    def name(self) -> str:
        return self.condition.texts()[0]


@dataclass(frozen=True)
class CohortSearch:
    worse: Sequence[Cohort]  # the clearest first
    comparisons: int
    notes: Sequence[str]


def cohorts(db: Database, scope: Scope) -> Table:
    """One row per cohort and trouble that is clearly commoner there."""
    search = search_cohorts(db, scope)
    rows = [
        {
            "cohort": each.name,
            "trouble": each.trouble.name,
            "affected": each.count.affected,
            "conversations": each.count.among,
            "share": each.count.share,
            "rest_affected": each.rest.affected,
            "rest_conversations": each.rest.among,
            "rest_share": each.rest.share,
            "comparisons": search.comparisons,
        }
        for each in search.worse
    ]
    return Table.of(pl.DataFrame(rows, _SCHEMA), *search.notes)


def search_cohorts(db: Database, scope: Scope) -> CohortSearch:
    [(resources, policies)] = db.rows("cohorts/variety", scope=scope.value)
    tried = _candidates(db, scope) if resources > 1 else []
    if not tried:
        return CohortSearch([], 0, [_ALL_ALIKE])
    sample = sample_of(db, scope)
    obstacles = {each: sample.obstacle(each.needs, by_policy=bool(scope.policies)) for each in TROUBLES}
    tried = [each for each in tried if not obstacles[each.trouble]]
    worse = _one_per_cause(_clearly_worse(tried))
    notes: list[str] = [
        Note.warning(f"Whether conversations {trouble.words} was not compared: {obstacle}.")
        for trouble, obstacle in obstacles.items()
        if obstacle
    ]
    if worse:
        notes.append(f"Each is more than chance explains, given {len(tried):,} comparisons.")
    else:
        notes.append(f"No cohort is clearly worse than the rest, in {len(tried):,} comparisons.")
    if worse and policies > 1:
        notes.append(_SEVERAL_POLICIES)
    return CohortSearch(worse, len(tried), notes)


def _candidates(db: Database, scope: Scope) -> list[Cohort]:
    troubles = {trouble.name: trouble for trouble in TROUBLES}
    return [
        Cohort(
            condition=Condition(row["name"], (row["value"],)),
            trouble=troubles[row["trouble"]],
            affected=frozenset(row["affected"]),
            count=AffectedShare(len(row["affected"]), row["conversations"]),
            rest=AffectedShare(
                row["all_affected"] - len(row["affected"]), row["all_conversations"] - row["conversations"]
            ),
        )
        for row in db.query("cohorts/troubles", scope=scope.value).to_dicts()
        if row["conversations"] >= FEWEST_CONVERSATIONS
    ]


def _clearly_worse(tried: list[Cohort]) -> list[Cohort]:
    """The clearest first."""
    chances = {
        each: each.count.log_chance_against(each.rest)
        for each in tried
        if each.count.share - each.rest.share >= RATE_MARGIN
    }
    clear = [each for each, chance in chances.items() if chance < log(FALSE_ALARMS / len(tried))]
    return sorted(clear, key=lambda each: chances[each])


def _one_per_cause(clear: list[Cohort]) -> list[Cohort]:
    """Without those whose affected conversations are mostly those of a clearer one."""
    found: list[Cohort] = []
    explained: set[str] = set()
    for cohort in clear:
        if 2 * len(explained & cohort.affected) < len(cohort.affected):
            found.append(cohort)
            explained |= cohort.affected
    return found
