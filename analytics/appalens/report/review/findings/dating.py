"""Tells a problem that has ended from one that goes on."""

from __future__ import annotations

from dataclasses import replace
from datetime import datetime, timedelta

from appalens.analysis.comparison import Side
from appalens.english import counted
from appalens.report.review.facts import ENOUGH_CHANCES, Facts
from appalens.report.review.model import Finding, Severity

QUIET = timedelta(days=1)


def dated(facts: Facts, finding: Finding) -> Finding:
    """In the past tense, and at most medium, if it stopped well before the data does."""
    if finding.past_title is None or finding.status == "gone":
        return finding
    last, end = finding.seen.last, facts.period(facts.scope).last
    if last is None or end is None or end - last < QUIET:
        return finding
    if _expected_since(facts, finding, last, end) < ENOUGH_CHANCES:
        return finding
    days = counted(round((end - last) / timedelta(days=1)), "day")
    return replace(
        finding,
        title=f"{finding.past_title}, last on {last:%Y-%m-%d}",
        severity=_at_most_medium(finding.severity),
        detail=f"{finding.detail} That was {days} before the data ends.",
    )


def _expected_since(facts: Facts, finding: Finding, last: datetime, end: datetime) -> float:
    """How often the traffic after `last` should have shown it again, at the rate that it had until then."""
    if finding.size.conversations:
        starts = facts.query("conversation_starts", facts.scope)["time"]
        later = int((starts > last).sum())
        return finding.size.conversations * later / max(starts.len() - later, 1)
    start = facts.period(facts.scope).first or last
    return (finding.size.cases or 0) * ((end - last) / max(last - start, QUIET))


def as_gone(finding: Finding, reason: str) -> Finding:
    return replace(
        finding,
        status="gone",
        severity="low",
        title=finding.past_title or finding.title,
        detail=reason,
        cause=None,
        next_step="None.",
        next_command=None,
    )


def from_earlier(facts: Facts, finding: Finding, side: Side, *, gone: bool = False) -> Finding:
    """`finding`, which `side` had and the later traffic has not. `gone`: there is other proof of that."""
    since = facts.under(facts.later)
    if facts.still_runs(side):
        remark = f"It was not seen{since}, but the policy {facts.name(side)} was still running at the end."
    elif gone or facts.is_gone(finding.size.conversations, side):
        return as_gone(finding, f"It was not seen{since}.")
    else:
        remark = f"It was not seen{since}, but there is too little traffic to call it gone."
    return replace(finding, severity=_at_most_medium(finding.severity), detail=f"{finding.detail} {remark}")


def _at_most_medium(severity: Severity) -> Severity:
    return "medium" if severity == "high" else severity
