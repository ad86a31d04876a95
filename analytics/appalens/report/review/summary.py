"""The review in a few sentences."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from appalens.english import counted, listed
from appalens.report.review.findings.edits import OPENED_FLOW
from appalens.report.review.findings.ranking import Ranked
from appalens.report.review.model import Finding, Gone, Trend

NOTHING_TO_REVIEW = (
    "There is nothing to review: no record of OpenAPPA, Claude Code, acp-runtime or AWP matches."
)
_NUMBERS = {1: "One", 2: "Two", 3: "Three", 4: "Four", 5: "Five"}


def summary(ranked: Ranked, news: str | None, change: str | None) -> str:
    """`news` is the sentence on the time since the last review, `change` that on the policy's change."""
    flows = None
    if any(each.kind is OPENED_FLOW for each in ranked.top):
        verb = "also lets" if change else "lets"
        flows = f"The new policy {verb} through flows that the old one held back."
    return " ".join(filter(None, [news, change, flows, _what_is_left(ranked)]))


def since_the_last_review(findings: Sequence[Finding], gone: Sequence[Gone]) -> str:
    current = [each for each in findings if each.status == "open" and not each.is_set_aside]
    trends = Counter(each.trend for each in current)
    counts = {
        "new": trends[Trend.NEW],
        "worse": trends[Trend.WORSE],
        "back despite a decision": sum(1 for each in current if each.came_back),
        "better": trends[Trend.BETTER],
        "gone": len(gone),
    }
    if parts := [f"{count:,} {word}" for word, count in counts.items() if count]:
        return f"Findings since the last review: {listed(parts)}."
    return "No finding has clearly changed since the last review."


def _what_is_left(ranked: Ranked) -> str:
    has_more = any(each.status == "open" for each in ranked.more)
    if ranked.top:
        noun = "finding" if len(ranked.top) == 1 else "findings"
        sentence = f"{_NUMBERS[len(ranked.top)]} {noun} to look at"
        if high := sum(each.severity == "high" for each in (*ranked.more, *ranked.unlisted)):
            return f"{sentence} first, and then {high:,} more of high severity."
        return f"{sentence} first." if has_more else f"{sentence}."
    apart = ["minor points"] if has_more else []
    if ranked.set_aside:
        apart.append(counted(len(ranked.set_aside), "decided finding"))
    if apart:
        return f"A quiet period: nothing needs attention, apart from {listed(apart)}."
    return "A quiet period: nothing needs attention."
