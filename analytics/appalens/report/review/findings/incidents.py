"""The stretches in which something left its usual level, once or again and again."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta
from functools import partial

from appalens.analysis.incidents import Incident, Symptom, find_incidents, table_of
from appalens.analysis.sampling import sample_of
from appalens.english import counted, listed
from appalens.policy.finding_ids import finding_id
from appalens.questions.metric import Needs
from appalens.report.incidents import readable
from appalens.report.review.facts import Facts
from appalens.report.review.findings import externals, failures, remedies
from appalens.report.review.findings.blocks import STUCK, UNDECLARED
from appalens.report.review.findings.cohorts import COHORT
from appalens.report.review.findings.common import evidence, severity_of
from appalens.report.review.findings.regressions import REGRESSION
from appalens.report.review.model import Evidence, Exhibit, Finding, Kind, Rank, Seen, Size
from appalens.report.values import duration, formatter

INCIDENT = Kind("incident", Rank.BLOCKS)
PATTERN = Kind("pattern", Rank.BLOCKS)

MOSTLY = 2 / 3  # of a finding must be an incident's, for the incident to be its cause
SLACK = timedelta(hours=1)

# The kinds of finding in which each signal shows over the whole period.
_SHOWS_AS = {
    "external_no_answer_rate": (externals.SILENT, failures.FAILURE, remedies.FAILING, remedies.WAITING),
    "external_time_s": (externals.SLOW,),
    "error_rate": (failures.FAILURE,),
    "remedy_failure_rate": (remedies.FAILING, remedies.WAITING),
}
# The metric of a comparison that each signal moves, where it has another name.
_COMPARED_AS = {
    "remedy_failure_rate": "remedy_success_rate",
    "check_time_s": "p95_s",
    "external_time_s": "p95_s",
}


def incidents(facts: Facts) -> Iterator[Finding]:
    scope = facts.scope
    if sample_of(facts.db, scope).obstacle(Needs.OUTCOMES, by_policy=bool(scope.policies)):
        return  # the records are a biased sample
    for incident in find_incidents(facts.db, scope) or []:
        finding = _finding(facts, incident)
        yield _as_pattern(finding, incident) if incident.lead.recurs else finding


def _finding(facts: Facts, incident: Incident) -> Finding:
    lead, affected = incident.lead, len(incident.lead.conversations)
    when = f"from {lead.start:%Y-%m-%d %H:%M} UTC"
    when = (
        f"{when} on" if lead.is_ongoing else f"for {duration((lead.end - lead.start).total_seconds())} {when}"
    )
    severity = severity_of(
        affected, facts.conversations(facts.scope), at_most="high" if lead.is_ongoing else "medium"
    )
    return Finding(
        kind=INCIDENT,
        about=finding_id(INCIDENT.name, lead.signal.name, lead.subject, f"{lead.start:%Y-%m-%d}"),
        subject=lead.subject or lead.signal.name,
        severity="medium" if severity == "low" else severity,
        title=f"{_rise(lead)} {when}",
        size=Size(counted(affected, "conversation"), affected),
        seen=Seen(lead.start, lead.end),
        detail=" ".join(_sentences(incident)),
        next_step="Find what happened at that time. Loosening a rule is no fix for an outage.",
        command=facts.command("incidents", facts.scope),
        is_cause=partial(_is_cause, incident),
        gather=partial(_evidence, facts, incident),
    )


def _as_pattern(finding: Finding, incident: Incident) -> Finding:
    """Its id has no date, so that one decision covers every time."""
    lead = incident.lead
    return replace(
        finding,
        kind=PATTERN,
        about=finding_id(PATTERN.name, lead.signal.name, lead.subject),
        title=f"{_rise(lead)} {incident.recurrence}",
        next_step="Find what differs at those times, such as approvers who are away or a scheduled job.",
    )


def _rise(lead: Symptom) -> str:
    show = formatter(lead.signal.name)
    what = lead.signal.label if lead.subject is None else f"{lead.signal.label} of {lead.subject}"
    return f"{what} rose from {show(lead.before)} to {show(lead.during)}"


def _sentences(incident: Incident) -> Iterator[str]:
    lead = incident.lead
    if lead.recurs:
        yield f"It was first seen on {lead.start:%Y-%m-%d}, and last on {lead.end:%Y-%m-%d}."
    elif lead.is_ongoing:
        yield "The data does not show its end."
    else:
        yield f"It ended at {lead.end:%Y-%m-%d %H:%M}."
    if incident.sets_apart:
        yield f"It affected mostly: {', '.join(incident.sets_apart)}."
    if incident.also:
        yield f"There was also a rise in {listed(signal.label.lower() for signal in incident.also)}."
    if incident.began:
        yield f"New in the records at that time: {', '.join(incident.began)}."


def _is_cause(incident: Incident, cause: Finding, effect: Finding) -> bool:
    """One of the two findings is this incident's own. No incident is the cause of another."""
    if cause.kind in (INCIDENT, PATTERN):
        return _explains(incident, effect)
    return incident.lead.is_ongoing and _is_new_normal(incident, cause)


def _explains(incident: Incident, finding: Finding) -> bool:
    """Whether `finding` is this incident, averaged over a longer period."""
    lead, first, last = incident.lead, finding.seen.first, finding.seen.last
    if first is None or last is None or first >= lead.end or last < lead.start:
        return False
    if lead.recurs and finding.kind in (COHORT, REGRESSION):
        return False  # a comparison has allowed for the calendar already
    if lead.recurs and finding.kind is STUCK:  # as when approvers are away
        failed = [each for each in incident.symptoms if each.signal.name == "remedy_failure_rate"]
        return any(each.subject == finding.subject and _is_mostly(finding, each) for each in failed)
    if finding.kind is COHORT:
        return not lead.is_ongoing and _is_its_cohort(incident, finding) and _is_mostly(finding, lead)
    if finding.kind is REGRESSION:
        moved = [each for each in incident.symptoms if not each.is_ongoing and _moves(each, finding)]
        return any(each.share_of_excess(first, last) >= MOSTLY for each in moved)
    return any(_shows_in(each, finding) and _is_mostly(finding, each) for each in incident.symptoms)


def _moves(symptom: Symptom, regression: Finding) -> bool:
    metric = _COMPARED_AS.get(symptom.signal.name, symptom.signal.name)
    return any(regression.id == finding_id(REGRESSION.name, metric, tool) for tool in (None, symptom.subject))


def _shows_in(symptom: Symptom, finding: Finding) -> bool:
    if finding.kind not in _SHOWS_AS.get(symptom.signal.name, ()):
        return False
    subject = symptom.subject
    if subject is not None and (finding.subject == subject or finding.id == externals.external_id(subject)):
        return True
    # Different names rule it out, unless the symptom has none or names a tool, which a failure never does.
    could_be_its = subject is None or (
        finding.kind is failures.FAILURE and symptom.signal.subject_is == "tool"
    )
    return could_be_its and _lies_within(finding.seen, symptom)


def _lies_within(seen: Seen, symptom: Symptom) -> bool:
    if seen.first is None or seen.last is None:
        return False
    return seen.first >= symptom.start - SLACK and seen.last <= symptom.end + SLACK


def _is_mostly(finding: Finding, symptom: Symptom) -> bool:
    size = finding.size.conversations
    return size is not None and len(symptom.conversations) >= MOSTLY * size


def _is_new_normal(incident: Incident, finding: Finding) -> bool:
    """Whether `finding` tells what lasts since the incident began: a cohort's trouble, or a new rule's."""
    if finding.kind is COHORT:
        return _is_its_cohort(incident, finding)
    is_new_policy = any(trait.startswith("policy=") for trait in incident.began)
    if not (is_new_policy and incident.lead.signal.follows_rules):
        return False
    return finding.kind in (STUCK, UNDECLARED) and f"tool={finding.subject}" in incident.sets_apart


def _is_its_cohort(incident: Incident, finding: Finding) -> bool:
    return finding.subject in (*incident.sets_apart, *incident.began)


def _evidence(facts: Facts, incident: Incident) -> Evidence:
    lead = incident.lead
    exhibit = Exhibit.of(
        "incident",
        f"{lead.signal.label}, by hour",
        readable(table_of([incident])),
        "start end subject before during conversations",
        facts.command("incidents", facts.scope),
        lambda charts: charts.incident(lead.by_hour(), lead.signal.name, lead.start, lead.end),
    )
    return evidence(facts, exhibit, sorted(lead.conversations))
