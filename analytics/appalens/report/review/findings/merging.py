"""One cause is one finding."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from appalens.report.review.findings.ranking import gravity
from appalens.report.review.model import SEVERITIES, Finding, Seen


def one_per_cause(findings: Iterable[Finding]) -> list[Finding]:
    """Of the findings that share an id the gravest leads, and the others become its symptoms."""
    found, groups = list(findings), defaultdict(list)
    for each in found:
        groups[_id_of_cause(each, found)].append(each)
    return [_merged(group) for group in groups.values()]


def _id_of_cause(finding: Finding, found: list[Finding]) -> str:
    if finding.explained_by is None:
        return finding.id
    causes = {
        each.id
        for each in found
        if each.status == "open" and not each.kind.is_effect and finding.explained_by(each)
    }
    return causes.pop() if len(causes) == 1 else finding.id


def _merged(group: list[Finding]) -> Finding:
    current = [each for each in group if each.status == "open"] or group
    lead, *others = sorted(current, key=lambda each: (each.kind.is_effect, gravity(each)))
    return replace(
        lead,
        severity=min((each.severity for each in current), key=SEVERITIES.index),
        seen=Seen.over(
            time
            for each in current
            if each is lead or not each.kind.is_effect
            for time in (each.seen.first, each.seen.last)
        ),
        meaning=frozenset[str]().union(*(each.meaning for each in current)),
        symptoms=others,
    )
