"""Joins the symptoms of one cause into an incident."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import polars as pl

from appalens.analysis.incidents.symptoms import Symptom, symptoms
from appalens.analysis.incidents.traits import ConversationTraits, subjects_behind
from appalens.questions.departures import SIGNALS, Signal
from appalens.store.database import Database

FAR_SHORTER = 10  # a symptom so many times shorter than an incident, and of another metric, has its own cause


@dataclass(frozen=True)
class Incident:
    lead: Symptom  # the one nearest to the cause
    symptoms: Sequence[Symptom]  # with the lead
    sets_apart: Sequence[str]  # each as NAME=VALUE
    began: Sequence[str]  # the same

    @property
    def also(self) -> list[Signal]:
        """The other metrics that rose."""
        moved = {symptom.signal for symptom in self.symptoms} - {self.lead.signal}
        return [signal for signal in SIGNALS if signal in moved]


def find_incidents(db: Database, sources: dict[str, pl.DataFrame]) -> list[Incident]:
    """In order of time. `sources` are those of `load_sources`."""
    groups = _by_cause(symptoms(sources))
    if not groups:
        return []
    traits = ConversationTraits(db)
    found = [_incident(group, traits) for group in groups]
    found = [incident for incident in found if not _is_former_normal(incident.lead, traits)]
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


def _incident(group: list[Symptom], traits: ConversationTraits) -> Incident:
    lead = _lead(group)
    leads = {lead.signal.subject_is: lead}
    if of_tools := [each for each in group if each.signal.subject_is == "tool"]:
        leads.setdefault("tool", _lead(of_tools))
    subjects = [name for each in leads.values() for name in _subjects(each)]
    apart = traits.setting_apart(lead)
    return Incident(lead, group, [*subjects, *apart], traits.begun_at(lead.start, apart))


def _lead(group: list[Symptom]) -> Symptom:
    """Of the first signal that covers half the incident: one subject if the others were spared, else all."""
    large = [each for each in group if 2 * len(each.conversations) >= len(group[0].conversations)]
    signal = min((each.signal for each in large), key=SIGNALS.index)
    own = sorted((each for each in group if each.signal == signal), key=lambda each: each.stretch.log_p)
    behind = subjects_behind(own[0])
    subject = behind[0] if len(behind) == 1 else None
    return next((each for each in own if each.subject == subject), own[0])


def _subjects(symptom: Symptom) -> list[str]:
    names = dict.fromkeys([symptom.subject, *subjects_behind(symptom)])
    return [f"{symptom.signal.subject_is}={name}" for name in names if name is not None]


def _is_former_normal(lead: Symptom, traits: ConversationTraits) -> bool:
    """Whether the data opens with it and a new policy ended it. That is an improvement, not an incident."""
    if lead.stretch.has_past or not lead.signal.follows_rules:
        return False
    return traits.new_policy_within(lead.start, lead.end)
