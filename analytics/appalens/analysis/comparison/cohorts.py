"""Searches the values of resource attributes for a cohort that is clearly worse than the rest."""

from __future__ import annotations

from dataclasses import dataclass
from math import log

from appalens.analysis.conditions import Condition
from appalens.analysis.sampling import sample_of
from appalens.analysis.scope import Scope
from appalens.analysis.stats.stretches import log_chance
from appalens.questions.compared import RATE_MARGIN, Needs
from appalens.store.database import Database

FALSE_ALARMS = 0.05  # shared among all the cohorts and troubles that are tried
MOST_VALUES = 200
FEWEST_CONVERSATIONS = 5


@dataclass(frozen=True)
class Trouble:
    column: str  # of queries/compare/cohorts.sql
    metric: str  # the nearest one of `compare`
    needs: Needs
    words: str


TROUBLES = (
    Trouble("stuck", "stuck_rate", Needs.CONVERSATIONS, "got stuck"),
    Trouble("error", "error_rate", Needs.OUTCOMES, "met an error"),
)


@dataclass(frozen=True)
class Cohort:
    condition: Condition
    trouble: Trouble
    affected: tuple[str, ...]
    conversations: int
    others_affected: int
    others: int
    tried: int

    @property
    def log_p(self) -> float:
        return log_chance(len(self.affected), self.conversations, self.others_affected, self.others)

    @property
    def excess(self) -> float:
        return len(self.affected) / self.conversations - self.others_affected / self.others


def worse_cohorts(db: Database, scope: Scope) -> list[Cohort]:
    """The clearest first. One whose affected conversations are mostly those of a clearer one is left out."""
    rows = db.query("compare/cohorts", scope=scope.value, most_values=MOST_VALUES).to_dicts()
    rows = [row for row in rows if row["conversations"] >= FEWEST_CONVERSATIONS]
    if not rows:
        return []
    sample = sample_of(db, scope)
    troubles = [each for each in TROUBLES if not sample.obstacle(each.needs, by_policy=bool(scope.policies))]
    tried = [
        Cohort(
            condition=Condition(row["name"], (row["value"],)),
            trouble=trouble,
            affected=tuple(row[trouble.column]),
            conversations=row["conversations"],
            others_affected=row[f"all_{trouble.column}"] - len(row[trouble.column]),
            others=row["all_conversations"] - row["conversations"],
            tried=len(rows) * len(troubles),
        )
        for trouble in troubles
        for row in rows
    ]
    clear = [
        each for each in tried if each.excess >= RATE_MARGIN and each.log_p < log(FALSE_ALARMS / each.tried)
    ]
    found: list[Cohort] = []
    explained: set[str] = set()
    for cohort in sorted(clear, key=lambda each: each.log_p):
        if 2 * len(explained.intersection(cohort.affected)) < len(cohort.affected):
            found.append(cohort)
            explained.update(cohort.affected)
    return found
