"""One cause is one finding."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from appalens.english import listed
from appalens.policy.finding_ids import STUCK, finding_id
from appalens.report.review.findings.ranking import gravity
from appalens.report.review.model import SEVERITIES, Finding, Seen


def one_per_cause(findings: Iterable[Finding]) -> list[Finding]:
    """Of the findings that share an id the gravest leads. The others, and what it explains, are symptoms."""
    found, groups = list(findings), defaultdict(list)
    explaining = [each for each in found if each.is_cause]
    for each in found:
        groups[_first_cause(each, found, explaining).id].append(each)
    return _without_false_good_news([_merged(name, group) for name, group in groups.items()])


def breach_that_freed(id: str, findings: Iterable[Finding]) -> Finding | None:
    """For the id of conversations that were stuck on a tool: a guard that this tool now breaks."""
    for each in sorted((each for each in findings if each.let_through), key=gravity):
        if each.status == "open" and id in {finding_id(STUCK, tool) for tool in each.let_through}:
            return each
    return None


def _without_false_good_news(findings: list[Finding]) -> list[Finding]:
    """A block that ended because the policy lets too much through is part of that finding, not a success."""
    freed: dict[str, list[Finding]] = defaultdict(list)
    for each in findings:
        if each.status == "gone" and (breach := breach_that_freed(each.id, findings)):
            freed[breach.id].append(each)
    dropped = {each.id for group in freed.values() for each in group}
    kept = []
    for each in findings:
        if each.id in freed:
            tools = listed(block.subject or "" for block in freed[each.id])
            kept.append(replace(each, detail=f"{each.detail} It is also why {tools} is no longer blocked."))
        elif each.id not in dropped:
            kept.append(each)
    return kept


def _first_cause(finding: Finding, found: list[Finding], explaining: list[Finding]) -> Finding:
    """A finding with several possible causes stands alone. `explaining` are those that have `is_cause`."""
    passed = set()
    while True:
        passed.add(finding.id)
        candidates = found if finding.is_cause else explaining
        causes = {each.id: each for each in candidates if each.id not in passed and _is_cause(each, finding)}
        if len(causes) != 1:
            return finding
        [finding] = causes.values()


def _is_cause(cause: Finding, finding: Finding) -> bool:
    if cause.status != "open" or cause.kind.is_effect:
        return False
    return any(each.is_cause(cause, finding) for each in (cause, finding) if each.is_cause)


def _merged(name: str, group: list[Finding]) -> Finding:
    current = [each for each in group if each.status == "open"] or group
    lead, *others = sorted(current, key=lambda each: (each.id != name, each.kind.is_effect, gravity(each)))
    return replace(
        lead,
        severity=min((each.severity for each in current), key=SEVERITIES.index),
        seen=Seen.over(
            time
            for each in current
            if each is lead or (each.id == lead.id and not each.kind.is_effect)
            for time in (each.seen.first, each.seen.last)
        ),
        meaning=frozenset[str]().union(*(each.meaning for each in current)),
        causes={entry: cause for each in current for entry, cause in each.causes.items()},
        symptoms=others,
    )
