"""What has changed since the previous review."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime

from appalens.english import listed
from appalens.report.review.facts import ENOUGH_CHANCES
from appalens.report.review.findings.edits import LOOSENED_RULE, OPENED_FLOW
from appalens.report.review.findings.guards import can_be_over
from appalens.report.review.findings.merging import breach_that_freed
from appalens.report.review.memory.movement import Movement, in_words, movements
from appalens.report.review.memory.previous import SavedFinding, SavedReview
from appalens.report.review.model import Finding, Gone, Trend
from appalens.report.review.policies import Policies

_FILTERS_OF_TIME = ("since", "until")


def with_trends(findings: Sequence[Finding], previous: SavedReview) -> list[Finding]:
    saved = previous.by_id()
    then = {id: each.baseline.read() for id, each in saved.items()}
    moved = movements(then, {each.id: each.baseline for each in findings})
    return [_with_trend(each, saved.get(each.id), moved.get(each.id)) for each in findings]


def _with_trend(finding: Finding, saved: SavedFinding | None, moved: Movement | None) -> Finding:
    if saved is None or moved is None:
        return replace(finding, trend=Trend.NEW)
    if saved.status == "gone" and finding.status == "open":
        return replace(finding, trend=Trend.NEW, trend_reason="it had gone, and has come back")
    gained = f"now also {moved.gained_in_words}" if moved.gained else None
    if gained and finding.kind.is_security:
        # A single further flow or broken chain counts as worse, with no statistical test.
        return replace(finding, trend=Trend.NEW, trend_reason=gained)
    if moved.rise:
        return replace(finding, trend=Trend.WORSE, trend_reason=f"up {in_words(moved.rise)}")
    if moved.fall:
        return replace(finding, trend=Trend.BETTER, trend_reason=f"down {in_words(moved.fall)}")
    return replace(finding, trend=Trend.SAME, trend_reason=gained)


def gone_since(
    previous: SavedReview, findings: Sequence[Finding], conversations: int | None, policies: Policies
) -> tuple[list[Gone], list[str]]:
    """What was open then and is not now, and a note on each finding that could not be checked again.

    `conversations` is how many of APPA's this review is about.
    """
    still_open = {id for each in findings if each.status == "open" for id in each.ids}
    ended = {id: each for each in findings if each.status == "gone" for id in each.ids}
    gone, notes = [], []
    for saved in previous.by_id().values():
        if saved.status != "open" or saved.id in still_open:
            continue
        now = ended.get(saved.id)
        if breach := breach_that_freed(saved.id, findings):
            notes.append(f"The previous review's {saved.id} is not fixed: it ended because of {breach.id}.")
        elif now is None and not can_be_over(policies, saved.kind, saved.id):
            notes.append(f"The previous review's {saved.id} is not gone: this review could not rule it out.")
        else:
            remark = now.detail if now else _doubt(saved, conversations)
            gone.append(Gone(saved.id, saved.kind, saved.title, saved.size, remark))
    return gone, notes


def _doubt(saved: SavedFinding, conversations: int | None) -> str | None:
    """Why a finding's absence may not mean that the problem was fixed."""
    if saved.kind in (OPENED_FLOW.name, LOOSENED_RULE.name):
        return (
            "The edit may still be in force: a review shows only the last change, and only with both texts."
        )
    rates = [share.affected / share.among for share in saved.baseline.measured.values() if share.among]
    if rates and conversations is not None and max(rates) * conversations < ENOUGH_CHANCES:
        return "There is too little traffic to be sure."
    return None


def doubts_about(
    previous: SavedReview, filters: Mapping[str, str], last_time: datetime | None
) -> Iterator[str]:
    """Why the two reviews may not be comparable."""
    names = {*filters, *previous.filters}.difference(_FILTERS_OF_TIME)
    if differing := sorted(name for name in names if filters.get(name) != previous.filters.get(name)):
        yield f"The previous review had other filters ({listed(differing)}), and so other findings."
    if last_time and previous.last_time and last_time < previous.last_time:
        yield "The previous review has later data than this one: check that they are the right way round."
