"""How a candidate decides a recorded check, supposing one branch of each policy.

The record settles much of what the evaluator cannot: a call that passed an annotator passes it again if the
candidate leaves that rule alone and the label is no lower.
"""

from __future__ import annotations

from enum import StrEnum
from typing import NamedTuple

from appalens.policy.calls import Call, PolicyDecision
from appalens.policy.comparison.sameness import Difference, annotation_inputs, comparable
from appalens.policy.evaluation.decisions import GAPS, Branch, Passage
from appalens.policy.model.answers import MAYBE, NO, YES, Answer
from appalens.policy.model.policy import Policy


class CheckChange(StrEnum):
    """In the order in which they are shown."""

    NOW_ALLOWED = "now_allowed"
    NOW_NARROWS = "now_narrows"
    EASIER = "easier"  # the same gaps, but now a person can clear them, or a program can
    MAYBE_ALLOWED = "maybe_allowed"
    NOW_BLOCKED = "now_blocked"
    HARDER = "harder"  # the same gaps, but now only a person can clear them, or nobody
    MAYBE_BLOCKED = "maybe_blocked"
    STILL_BLOCKED = "still_blocked"
    UNKNOWN = "unknown"
    UNCHANGED = "unchanged"


OPENING = frozenset({CheckChange.NOW_ALLOWED, CheckChange.NOW_NARROWS, CheckChange.MAYBE_ALLOWED})
CLOSING = frozenset({CheckChange.NOW_BLOCKED, CheckChange.MAYBE_BLOCKED})
IN_DOUBT = frozenset({CheckChange.MAYBE_ALLOWED, CheckChange.MAYBE_BLOCKED, CheckChange.UNKNOWN})
_REMEDIES = ("authority", "sanitizer")


class _Requirement(NamedTuple):
    key: str  # in `Requires`
    raised_by: Difference
    cleared_by: Difference


_REQUIREMENTS = {
    "trust_floor": _Requirement("trust", Difference.LESS_TRUSTED, Difference.MORE_TRUSTED),
    "includes": _Requirement("contains", Difference.NARROWER, Difference.WIDER),
    "cap": _Requirement("within", Difference.WIDER, Difference.NARROWER),
    "prior": _Requirement("prior", Difference.FEWER_EFFECTS, Difference.MORE_EFFECTS),
    "no_prior": _Requirement("no_prior", Difference.MORE_EFFECTS, Difference.FEWER_EFFECTS),
    "attention": _Requirement("attention", Difference.NONE, Difference.NONE),
}


class ChangeJudge:
    """`difference` is always how the state before the call may differ between the two policies."""

    def __init__(self, old: Policy, new: Policy) -> None:
        self.old, self.new, self.comparable = old, new, comparable(old, new)

    def of(self, old: Branch, new: Branch, call: Call, difference: Difference) -> CheckChange:
        change = self._of_decision(old, new, call, difference)
        if change is not CheckChange.UNCHANGED or not call.was_stopped:
            return change
        if new.help_needed is old.help_needed:
            return change
        if not all(gap.certain for gap in (*old.gaps, *new.gaps)):
            return CheckChange.STILL_BLOCKED
        return CheckChange.EASIER if new.help_needed > old.help_needed else CheckChange.HARDER

    def _of_decision(self, old: Branch, new: Branch, call: Call, difference: Difference) -> CheckChange:
        if new.refused:
            if call.has_no_rule:
                return CheckChange.UNCHANGED
            return CheckChange.STILL_BLOCKED if call.was_stopped else CheckChange.NOW_BLOCKED
        gaps = {kind: self._raises(old, new, kind, call, difference) for kind in GAPS}
        blocked, narrows = max(gaps.values()), self._narrows(old, new, call, difference)
        if _a_person_can_approve(new) and _was_approved_by_a_person(old, call):
            blocked = NO  # one approval covers all of a call's gaps
        if not call.was_stopped:
            return _of_call_that_ran(blocked, narrows) if call.ran else _of_narrowing(blocked, narrows)

        old_gaps = call.gaps or {kind for kind in GAPS if old.raises(kind)}
        if not call.gaps:  # the record does not say which of them it was
            kept = {kind for kind in GAPS if self._keeps(old, new, kind, difference)}
            if old_gaps and not difference and kept == set(GAPS):
                return CheckChange.UNCHANGED
            if old_gaps and old_gaps <= kept:
                blocked = YES
        if blocked is YES:
            same = MAYBE not in gaps.values() and old_gaps == {kind for kind in GAPS if gaps[kind]}
            return CheckChange.UNCHANGED if same else CheckChange.STILL_BLOCKED
        if blocked is MAYBE or narrows is MAYBE:
            return CheckChange.MAYBE_ALLOWED
        return CheckChange.NOW_NARROWS if narrows is YES else CheckChange.NOW_ALLOWED

    def leave_the_same(self, old: Branch, new: Branch) -> bool:
        """Whether a call gets the same label and effects under both rules, whatever those are."""
        if not (old.rule and new.rule and self._annotated_alike(old, new)):
            return False
        return old.rule.delta == new.rule.delta and old.rule.effects == new.rule.effects

    def _raises(self, old: Branch, new: Branch, kind: str, call: Call, difference: Difference) -> Answer:
        """Whether the candidate raises this gap, given how the call fared under the old policy."""
        answer, requirement = new.raises(kind), _REQUIREMENTS[kind]
        if answer is NO:
            return NO
        if call.remedied and old.raises(kind):  # the remedy is taken again if it is still offered
            offered, still_offered = old.offered(*_REMEDIES), new.offered(*_REMEDIES)
            if still_offered < offered:
                return min(answer, still_offered.negated)
            if old.raises(kind) is YES:
                return NO
            if offered:
                answer = MAYBE
        has_known_gaps = bool(call.gaps) or not call.was_stopped
        if answer is MAYBE and has_known_gaps and self._require_the_same(old, new, requirement.key):
            if kind in call.gaps and not difference & requirement.cleared_by:
                return YES
            if kind not in call.gaps and not difference & requirement.raised_by:
                return NO
        return answer

    def _keeps(self, old: Branch, new: Branch, kind: str, difference: Difference) -> bool:
        """Whether the candidate raises this gap if the old policy did."""
        requirement = _REQUIREMENTS[kind]
        return not difference & requirement.cleared_by and self._require_the_same(old, new, requirement.key)

    def _narrows(self, old: Branch, new: Branch, call: Call, difference: Difference) -> Answer:
        """Whether the candidate asks to accept a narrowing; of a call that ran, a new one."""
        alike = self.leave_the_same(old, new)
        if not call.ran:
            still_asks = (
                call.decision is PolicyDecision.NARROWING and alike and not difference & Difference.LOWER
            )
            return YES if still_asks else new.narrows
        if old.narrows is YES or (alike and not difference & Difference.HIGHER):
            return NO
        return min(new.narrows, MAYBE) if call.remedied and old.narrows else new.narrows

    def _require_the_same(self, old: Branch, new: Branch, key: str) -> bool:
        if not (old.rule and new.rule and self._annotated_alike(old, new)):
            return False
        old_sends = old.rule.delta if old.release.tests_own_delta else old.rule.forwards
        new_sends = new.rule.delta if new.release.tests_own_delta else new.rule.forwards
        return getattr(old.rule.requires, key) == getattr(new.rule.requires, key) and old_sends == new_sends

    def _annotated_alike(self, old: Branch, new: Branch) -> bool:
        if not (self.comparable and old.rule and new.rule):
            return False
        return annotation_inputs(self.old, old.rule) == annotation_inputs(self.new, new.rule)


def _of_call_that_ran(blocked: Answer, narrows: Answer) -> CheckChange:
    if blocked:
        return CheckChange.NOW_BLOCKED if blocked is YES else CheckChange.MAYBE_BLOCKED
    if narrows:
        return CheckChange.NOW_NARROWS if narrows is YES else CheckChange.UNKNOWN
    return CheckChange.UNCHANGED


def _of_narrowing(blocked: Answer, narrows: Answer) -> CheckChange:
    """Of a denial that only asked the agent to accept a narrowing."""
    if blocked is YES:
        return CheckChange.NOW_BLOCKED
    if blocked is MAYBE:
        return CheckChange.MAYBE_BLOCKED if narrows is YES else CheckChange.UNKNOWN
    if narrows is MAYBE:
        return CheckChange.MAYBE_ALLOWED
    return CheckChange.UNCHANGED if narrows is YES else CheckChange.NOW_ALLOWED


def _a_person_can_approve(branch: Branch) -> bool:
    """Whichever of its gaps it has."""
    return branch.help_needed is Passage.PERSON and branch.reach.certain is Passage.PERSON


def _was_approved_by_a_person(old: Branch, call: Call) -> bool:
    remedy = call.record.remedy if call.record else None
    was_approved = bool(remedy.authorities) if remedy else call.remedied and old.blocked is YES
    return call.ran and was_approved and old.help_needed is Passage.PERSON


def runs_again(call: Call, change: CheckChange, new: Branch) -> Answer:
    """A call that ran runs again unless it is blocked; any other only if it is allowed outright.

    Where a person can approve a call that ran, they are taken to do so.
    """
    if call.ran and _a_person_can_approve(new):
        return YES
    if call.ran:
        return Answer.of(certain=change not in CLOSING, possible=change is not CheckChange.NOW_BLOCKED)
    may_run = (CheckChange.MAYBE_ALLOWED, CheckChange.UNKNOWN)
    return Answer.of(certain=change is CheckChange.NOW_ALLOWED, possible=change in may_run)


def merged(call: Call, changes: set[CheckChange]) -> CheckChange:
    """The change, when any one of `changes` may be the true one."""
    if len(changes) == 1:
        return next(iter(changes))
    may_go_either_way = CheckChange.UNKNOWN in changes and not call.ran
    closes = bool(changes & CLOSING)
    opens = bool(changes & OPENING) and not call.ran
    if may_go_either_way or (closes and opens):
        return CheckChange.UNKNOWN
    if closes:
        return CheckChange.MAYBE_BLOCKED
    if opens:
        return CheckChange.MAYBE_ALLOWED
    return CheckChange.STILL_BLOCKED if call.was_stopped else CheckChange.UNKNOWN


def needs_less_help(old: Branch, new: Branch, call: Call) -> bool:
    """Whether a call that had a gap, and was blocked or ran through a remedy, gets through more easily."""
    had_a_gap = call.was_stopped or (call.remedied and bool(old.blocked))
    return had_a_gap and (new.help_needed > old.help_needed or (bool(new.ways) and not old.ways))
