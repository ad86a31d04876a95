"""The stretches in which something left its usual level."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from appalens.analysis.incidents import Incident, find_incidents, table_of
from appalens.policy.finding_ids import finding_id
from appalens.policy.wording import counted, listed
from appalens.report.review.facts import Facts
from appalens.report.review.findings.common import evidence, severity_of
from appalens.report.review.model import Evidence, Exhibit, Finding, Kind, Rank, Seen, Size
from appalens.report.review.policies import Policies
from appalens.report.values import duration, percent

INCIDENT = Kind("incident", Rank.BLOCKS)


def incidents(facts: Facts, policies: Policies) -> Iterator[Finding]:
    for incident in find_incidents(facts.db, facts.scope):
        yield _finding(facts, incident)


def _finding(facts: Facts, incident: Incident) -> Finding:
    lead, affected = incident.lead, len(incident.lead.conversations)
    show = duration if lead.signal.is_time else percent
    what = lead.signal.label if lead.subject is None else f"{lead.signal.label} of {lead.subject}"
    if lead.is_ongoing:
        when = f"from {lead.start:%Y-%m-%d %H:%M} UTC on"
    else:
        when = f"for {duration((lead.end - lead.start).total_seconds())} from {lead.start:%Y-%m-%d %H:%M} UTC"
    sentences = [
        "The data does not show its end." if lead.is_ongoing else f"It ended at {lead.end:%Y-%m-%d %H:%M}."
    ]
    if incident.sets_apart:
        sentences.append(f"What sets it apart: {', '.join(incident.sets_apart)}.")
    if incident.also:
        sentences.append(f"With it rose {listed(incident.also)}.")
    if incident.began:
        sentences.append(f"First seen at that time: {', '.join(incident.began)}.")
    severity = severity_of(
        affected, facts.conversations(facts.scope), at_most="high" if lead.is_ongoing else "medium"
    )
    return Finding(
        kind=INCIDENT,
        about=finding_id(INCIDENT.name, lead.signal.name, lead.subject, f"{lead.start:%Y-%m-%d}"),
        subject=lead.subject or lead.signal.name,
        severity="medium" if severity == "low" else severity,
        title=f"{what} rose from {show(lead.before)} to {show(lead.during)} {when}",
        size=Size(counted(affected, "conversation"), affected),
        seen=Seen(lead.start, lead.end),
        detail=" ".join(sentences),
        next_step="Find what happened at that time. Loosening a rule is no fix for an outage.",
        command=facts.command("incidents", facts.scope),
        gather=partial(_evidence, facts, incident),
    )


def _evidence(facts: Facts, incident: Incident) -> Evidence:
    lead = incident.lead
    exhibit = Exhibit.of(
        "incident",
        f"{lead.signal.label}, by hour",
        table_of([incident]).rename(
            {"before": f"before_{lead.signal.name}", "during": f"during_{lead.signal.name}"}
        ),
        f"start end subject before_{lead.signal.name} during_{lead.signal.name} conversations",
        facts.command("incidents", facts.scope),
        lambda charts: charts.incident(lead.by_hour(), lead.signal.name, lead.start, lead.end),
    )
    return evidence(facts, exhibit, sorted(lead.conversations))
