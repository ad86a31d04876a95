"""One cause is one finding."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from appalens.report.review.findings.ranking import gravity
from appalens.report.review.model import SEVERITIES, Finding, Seen


def one_per_cause(findings: Iterable[Finding]) -> list[Finding]:
    """Of the findings that share an id the gravest leads, and the others become its symptoms."""
    groups = defaultdict(list)
    for each in findings:
        groups[each.id].append(each)
    return [_merged(group) for group in groups.values()]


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
