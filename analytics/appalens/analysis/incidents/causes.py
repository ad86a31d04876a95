"""Joins the symptoms of one cause into an incident, and says what sets it apart and what began with it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from math import log

import polars as pl

from appalens.analysis.incidents.symptoms import SIGNALS, Symptom, symptoms
from appalens.analysis.sampling import sample_of
from appalens.analysis.scope import Scope
from appalens.analysis.stats.stretches import log_chance
from appalens.errors import UsageError
from appalens.questions.compared import Needs
from appalens.store.database import Database
from appalens.table import Table

NEARLY_ALL = 0.8
FAR_SHORTER = 10  # a symptom so many times shorter than an incident, and of another metric, has its own cause
AT_THE_SAME_TIME = timedelta(hours=1)
MOST_NAMED = 4

_SCHEMA = {
    "start": pl.Datetime("us"),
    "end": pl.Datetime("us"),
    "metric": pl.String,
    "subject": pl.String,
    "before": pl.Float64,
    "during": pl.Float64,
    "conversations": pl.Int64,
    "ongoing": pl.Boolean,
    **dict.fromkeys(["sets_apart", "began", "also"], pl.List(pl.String)),
}


@dataclass(frozen=True)
class Incident:
    lead: Symptom  # the one nearest to the cause
    others: Sequence[Symptom]
    sets_apart: Sequence[str]  # each as NAME=VALUE
    began: Sequence[str]  # the same

    @property
    def also(self) -> list[str]:
        """The other metrics that rose."""
        moved = {symptom.signal for symptom in self.others} - {self.lead.signal}
        return [signal.name for signal in SIGNALS if signal in moved]


def incidents(db: Database, scope: Scope) -> Table:
    """One row per incident, in order of time."""
    if scope.producer != "appa":
        raise UsageError(f"incidents are found in OpenAPPA's records, not in {scope.producer}'s")
    found = find_incidents(db, scope)
    note = "before and during are a share of 1, or the median in seconds where the metric ends in _s."
    if not found:
        note = "No metric left its usual level by more than chance explains."
    if not db.rows("incidents/usable", scope=scope.value):
        note = "No check in the selection has both a time and a conversation, so incidents cannot be found."
    levels = {Needs.OUTCOMES: ["before", "during"]}
    return sample_of(db, scope).restrict(
        Table.of(table_of(found), note), levels, by_policy=bool(scope.policies)
    )


def table_of(found: Sequence[Incident]) -> pl.DataFrame:
    rows = [
        {
            "start": each.lead.start,
            "end": each.lead.end,
            "metric": each.lead.signal.name,
            "subject": each.lead.subject,
            "before": each.lead.before,
            "during": each.lead.during,
            "conversations": len(each.lead.conversations),
            "ongoing": each.lead.is_ongoing,
            "sets_apart": list(each.sets_apart),
            "began": list(each.began),
            "also": each.also,
        }
        for each in found
    ]
    return pl.DataFrame(rows, _SCHEMA)


def find_incidents(db: Database, scope: Scope) -> list[Incident]:
    found = [_incident(db, scope, group) for group in _by_cause(symptoms(db, scope))]
    return sorted(found, key=lambda incident: incident.lead.start)


def _by_cause(found: Iterable[Symptom]) -> list[list[Symptom]]:
    """Each group opens with the symptom that hit the most conversations."""
    groups: list[list[Symptom]] = []
    for symptom in sorted(found, key=lambda each: -len(each.conversations)):
        if group := next((group for group in groups if _belongs(symptom, group)), None):
            group.append(symptom)
        else:
            groups.append([symptom])
    return groups


def _belongs(symptom: Symptom, group: list[Symptom]) -> bool:
    widest = group[0]
    if symptom.end <= widest.start or symptom.start >= widest.end:
        return False
    is_far_shorter = FAR_SHORTER * (symptom.end - symptom.start) < widest.end - widest.start
    if is_far_shorter and all(each.signal != symptom.signal for each in group):
        return False
    return 2 * len(symptom.conversations & widest.conversations) >= len(symptom.conversations)


def _lead(group: list[Symptom]) -> Symptom:
    """Of the first signal that covers half the incident: one subject if it is nearly all, else all."""
    large = [each for each in group if 2 * len(each.conversations) >= len(group[0].conversations)]
    signal = min((each.signal for each in large), key=SIGNALS.index)
    own = [each for each in group if each.signal == signal]
    named = [each for each in own if each.subject is not None]
    whole = [each for each in own if each.subject is None]
    if not whole or (
        len(named) == 1 and len(named[0].conversations) >= NEARLY_ALL * len(whole[0].conversations)
    ):
        return named[0]
    return whole[0]


def _incident(db: Database, scope: Scope, group: list[Symptom]) -> Incident:
    lead = _lead(group)
    stretch = replace(scope, since=lead.start, until=lead.end, tool=None)
    traits = db.query("incidents/traits", scope=stretch.value)
    subjects = [
        f"{each.signal.subject_is}={each.subject}" for each in (lead, *group) if each.subject is not None
    ]
    apart = [*_telling_traits(traits, lead), *list(dict.fromkeys(subjects))[:MOST_NAMED]]
    first_seen = pl.col("first_time")
    began = traits.filter(
        first_seen.is_between(lead.start - AT_THE_SAME_TIME, lead.start + AT_THE_SAME_TIME),
        first_seen > first_seen.min() + AT_THE_SAME_TIME,  # everything is new when the data begins
    )
    others = [each for each in group if each is not lead]
    return Incident(lead, others, apart, began["trait"].head(MOST_NAMED).to_list())


def _telling_traits(traits: pl.DataFrame, lead: Symptom) -> Iterator[str]:
    """Those that nearly all the affected conversations have, and clearly fewer of the others at that time."""
    present = lead.visits.filter(pl.col("first_time").is_between(lead.start, lead.end))["conversation"]
    spared = set(present) - lead.conversations
    for trait, conversations in traits.select("trait", "conversations").drop_nulls().rows():
        having = len(lead.conversations.intersection(conversations))
        others = len(spared.intersection(conversations))
        is_clear = log_chance(having, len(lead.conversations), others, len(spared)) < log(
            0.01 / traits.height
        )
        if is_clear and having >= NEARLY_ALL * len(lead.conversations):
            yield trait
