"""Joins the symptoms of one cause into an incident, or into a pattern if they recur."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from appalens.analysis.incidents.symptoms import Symptom, load_sources, symptoms
from appalens.analysis.incidents.traits import ConversationTraits, subjects_behind
from appalens.analysis.scope import Scope
from appalens.analysis.stats.patterns import DAY, SLOT, WEEK
from appalens.questions.departures import SIGNALS, Signal
from appalens.store.database import Database

HISTORY = timedelta(weeks=3)  # before the selection, which shows the usual level and what recurs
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

    @property
    def recurrence(self) -> str:
        """In words, by its latest times: "every day from about 02:00 to 03:00 UTC", say."""
        times = []
        for pattern in self.lead.stretch.patterns:
            start = datetime(1970, 1, 1) + pattern.starts[-1] * SLOT
            end = start + pattern.length * SLOT
            if pattern.period == WEEK:
                times.append(f"every week from about {start:%A %H:%M} to {end:%A %H:%M} UTC")
            else:
                is_daily = round((pattern.starts[-1] - pattern.starts[0]) / DAY) < len(pattern.starts)
                days = "every day" if is_daily else "on most days"
                times.append(f"{days} from about {start:%H:%M} to {end:%H:%M} UTC")
        return ", and ".join(times)


def find_incidents(db: Database, scope: Scope) -> list[Incident] | None:
    """Those that reach into `scope`, in order of time. None if it has no records to search."""
    sources = load_sources(db, replace(scope, since=scope.since and scope.since - HISTORY))
    since = scope.since or datetime.min
    if not any((rows["time"] >= since).any() for rows in sources.values()):
        return None
    groups = _by_cause(each for each in symptoms(sources) if each.end > since)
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
    if symptom.recurs != widest.recurs:
        return False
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
