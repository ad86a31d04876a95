"""Ties the decisions in `appalens.toml` to findings, and tells when one no longer applies."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from appalens.policy.config import Baseline, DecidedAs, Decision, Guard
from appalens.policy.finding_ids import BROKEN_GUARD, guard_id
from appalens.report.review.memory.movement import Movement, in_words, movements
from appalens.report.review.memory.previous import SavedReview
from appalens.report.review.model import Decided, Finding


def with_decisions(
    findings: Sequence[Finding], decisions: Sequence[Decision], previous: SavedReview | None = None
) -> list[Finding]:
    now = {each.id: each.baseline for each in findings}
    matched = {each.finding: each for each in decisions if each.finding in now}
    then = {id: _decided_on(decision, previous) or now[id] for id, decision in matched.items()}
    moved = movements(then, now)
    decided = {
        id: Decided(decision, then[id], _why_back(decision, moved[id])) for id, decision in matched.items()
    }
    return [
        replace(each, decided=decided[each.id], cause=_cause_now(each, moved[each.id]))
        if each.id in decided
        else each
        for each in findings
    ]


def _cause_now(finding: Finding, moved: Movement) -> str | None:
    """The cause of what the decision did not cover. The reader already knows the rest."""
    new = [finding.causes[entry] for entry in moved.gained if entry in finding.causes]
    return " ".join(dict.fromkeys(new[:2])) or finding.cause


def _decided_on(decision: Decision, previous: SavedReview | None) -> Baseline | None:
    """A decision typed by hand has no baseline, so the previous review's finding serves as one."""
    if decision.baseline is not None:
        return decision.baseline
    saved = previous.by_id().get(decision.finding) if previous else None
    return None if saved is None else (saved.decided_on or saved.baseline).read()


def _why_back(decision: Decision, moved: Movement) -> str | None:
    if decision.verdict is DecidedAs.FIX:
        return None  # it never left
    if moved.gained:
        return f"the decision did not cover {moved.gained_in_words}"
    if moved.rise:
        return f"it rose {in_words(moved.rise)}"
    if decision.has_expired:
        return f"the decision held until {decision.until}"
    return None


def unmatched(findings: Sequence[Finding], decisions: Sequence[Decision]) -> list[Decision]:
    ids = {id for each in findings for id in each.ids}
    return [each for each in decisions if each.finding not in ids]


def notes_on(
    findings: Sequence[Finding],
    decisions: Sequence[Decision],
    previous: SavedReview | None,
    guards: Sequence[Guard],
) -> Iterator[str]:
    of_guards = {guard_id(BROKEN_GUARD, guard.name) for guard in guards}
    for decision in unmatched(findings, decisions):
        # `appalens decide` records a baseline, and so the id was right. Such a finding has been fixed.
        has_right_id = decision.baseline is not None or decision.finding in of_guards
        if decision.verdict is DecidedAs.FIX and has_right_id:
            continue
        yield (
            f"The decision on {decision.finding} ({decision.place}) matches no finding of this review. "
            "The problem may be over or outside the filters, or the id may be wrong."
        )
    for each in findings:
        if each.decided and each.is_set_aside and _decided_on(each.decided.decision, previous) is None:
            yield (
                f"The decision on {each.id} ({each.decided.decision.place}) does not record what it covers, "
                "so a change of the finding would go unseen. `appalens decide` records that."
            )
