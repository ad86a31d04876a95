"""What the rules behind the findings share."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from itertools import islice

import polars as pl

from appalens.analysis.comparison import Side
from appalens.analysis.denials import denials
from appalens.analysis.scope import Scope
from appalens.policy.wording import counted
from appalens.report.review.facts import Facts
from appalens.report.review.model import Evidence, Example, Exhibit, Finding, Report, Severity

MOST_EXAMPLES, MOST_REPORTS = 3, 2
HIGH_SHARE, MEDIUM_SHARE, MEDIUM_COUNT = 0.10, 0.02, 50


def severity_of(part: int | None, whole: int | None, *, at_most: Severity = "high") -> Severity:
    """By the share of conversations that are affected. One that is unknown cannot be dismissed."""
    if not part or not whole:
        return "medium"
    if part / whole >= HIGH_SHARE:
        return at_most
    return "medium" if part / whole >= MEDIUM_SHARE or part >= MEDIUM_COUNT else "low"


def sized(facts: Facts, part: int | None, scope: Scope, side: Side | None = None) -> str:
    """`part` in words, beside all conversations of `scope`."""
    whole = facts.row(denials, scope)["conversations"]
    if part is None:
        return "conversations unknown"
    if not whole or part > whole:
        return counted(part, "conversation")
    return f"{part:,} of {counted(whole, 'conversation')}{facts.under(side)}"


def from_earlier(facts: Facts, finding: Finding, side: Side, *, gone: bool = False) -> Finding:
    """`finding`, which `side` had and the later traffic has not."""
    since = facts.under(facts.later)
    if facts.still_runs(side):
        remark = f"It was not seen{since}, but the policy {facts.name(side)} was still running at the end."
    elif gone or facts.is_gone(finding.conversations, side):
        detail = f"It was not seen{since}."
        return replace(
            finding,
            status="gone",
            cause=None,
            severity="low",
            detail=detail,
            next_step="None.",
            next_command=None,
        )
    else:
        remark = f"It was not seen{since}, but there is too little traffic to call it gone."
    severity: Severity = "medium" if finding.severity == "high" else finding.severity
    return replace(finding, severity=severity, detail=f"{finding.detail} {remark}".strip())


def evidence(
    facts: Facts, exhibit: Exhibit | None, conversations: Iterable[str | None] = (), tool: str | None = None
) -> Evidence:
    """With the first of `conversations`, and what agents reported in them: just after `tool`, if given."""
    known = list(dict.fromkeys(filter(None, conversations)))
    said = []
    if "appa" in facts.producers:
        related = facts.reports.filter(pl.col("conversation").is_in(known))
        if tool is not None:
            related = related.filter(last_denied_tool=tool)
        distinct = related.unique("untrusted_message", keep="first", maintain_order=True).head(MOST_REPORTS)
        said = [
            Report(*row) for row in distinct.select("report_id", "conversation", "untrusted_message").rows()
        ]
    first = dict.fromkeys([*(report.conversation for report in said), *known[:MOST_EXAMPLES]])
    examples = [
        Example(name, facts.command("timeline", None, name))
        for name in islice(filter(None, first), MOST_EXAMPLES)
    ]
    return Evidence(exhibit, examples, said)
