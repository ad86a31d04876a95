"""Whether the evaluator gives the decision that was recorded."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from enum import StrEnum

from appalens.ingest.records.check_values import Plan
from appalens.policy.calls import Call, PolicyDecision
from appalens.policy.evaluation.decisions import GAPS, Branch
from appalens.policy.model.answers import MAYBE, NO, YES, Answer, agreed

MISMATCH = (
    "The file, the runtime's version or its host may not be the one that ran, telemetry may be missing, "
    "or a tool may have failed after its check."
)


class Agreement(StrEnum):
    REPRODUCED = "reproduced"
    CONSISTENT = "consistent"
    NOT_REPLAYABLE = "not_replayable"
    CONTRADICTED = "contradicted"

    @classmethod
    def of(cls, fits: Iterable[Answer]) -> Agreement:
        """From whether each branch of a check gives the recorded decision."""
        answer = agreed(fits)
        if answer is YES:
            return cls.REPRODUCED
        return cls.CONSISTENT if answer is MAYBE else cls.CONTRADICTED


def fits(branch: Branch, call: Call) -> Answer:
    """Whether this branch gives the recorded decision."""
    if call.has_no_rule or branch.refused:
        return YES if call.has_no_rule and branch.refused else NO
    if not fits_annotator(branch, call):
        return NO
    if call.ran and call.record:
        return fits_release(branch, call.record.remedy)
    if call.ran:
        # Where no policy checked the call, any narrowing is taken to be accepted.
        needs_nothing = branch.passes if call.decision is None else fits_release(branch, None)
        return max(needs_nothing, MAYBE) if call.remedied else needs_nothing
    if call.decision is PolicyDecision.NARROWING:
        return min(_raises_exactly(branch, call.gaps), branch.narrows)
    return _raises_exactly(branch, call.gaps) if call.gaps else branch.blocked


def fits_annotator(branch: Branch, call: Call) -> bool:
    """Whether the branch's rule names the annotator that answered, if one did."""
    answer = call.known.answer if call.known else None
    return answer is None or (
        branch.rule is not None and branch.rule.raw.get("annotator") == answer.annotator
    )


def fits_release(branch: Branch, remedy: Plan | None) -> Answer:
    """Whether the call can run under this branch, given what was done for it."""
    if remedy is None:
        return min(branch.passes, branch.narrows.negated)
    cleared = {need.kind for need in remedy.covers}
    if remedy.input_sanitizer:
        cleared.add("includes")
    passes = branch.raises(*set(GAPS) - cleared).negated
    if _deals_with_narrowing(remedy):
        return passes
    return min(passes, max(branch.narrows.negated, MAYBE))


def fits_offers(branch: Branch, plans: tuple[Plan, ...], *, spawn: bool) -> Answer:
    """Whether this branch denies the call for the reasons that the engine's offers show."""
    own_ways = [plan for plan in plans if not plan.authorities and not plan.input_sanitizer]
    if any(plan.returns for plan in own_ways):
        return branch.passes
    if own_ways:
        return min(branch.passes, branch.narrows)
    for plan in plans:
        if plan.covers and not plan.input_sanitizer:  # such a plan rules on every gap
            return _raises_exactly(branch, {need.kind for need in plan.covers})
    # With no offer at all, what a subagent may return can have ruled out a narrowing or a spawn.
    may_be_bounded = not plans and (spawn or branch.narrows is not NO)
    return max(branch.blocked, MAYBE) if may_be_bounded else branch.blocked


def outcome_of(branch: Branch) -> tuple[object, ...]:
    """All that a record of the decision could show."""
    return branch.refused, branch.narrows, *map(branch.raises, GAPS)


def _deals_with_narrowing(plan: Plan) -> bool:
    return plan.accepts or plan.withholds or plan.returns or plan.output_sanitizer is not None


def _raises_exactly(branch: Branch, gaps: Collection[str]) -> Answer:
    return min(branch.raises(kind) if kind in gaps else branch.raises(kind).negated for kind in GAPS)
