"""How a candidate decides a recorded check, supposing one branch of each policy.

The record settles much of what the evaluator cannot: a call that passed an annotator passes it again if the
candidate leaves that rule alone and the label is no lower.
"""

from __future__ import annotations

from enum import StrEnum
from typing import NamedTuple

from appalens.policy.comparison.sameness import Drift, annotation_inputs, comparable
from appalens.policy.evaluation.decisions import GAPS, Branch
from appalens.policy.model.answers import MAYBE, NO, YES, Answer
from appalens.policy.model.policy import Policy
from appalens.policy.walking.steps import Event


class CheckChange(StrEnum):
    """In the order in which they are shown."""

    NOW_ALLOWED = "now_allowed"
    NOW_NARROWS = "now_narrows"
    MAYBE_ALLOWED = "maybe_allowed"
    NOW_BLOCKED = "now_blocked"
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
    raised_by: Drift
    cleared_by: Drift


_REQUIREMENTS = {
    "trust_floor": _Requirement("trust", Drift.LESS_TRUSTED, Drift.MORE_TRUSTED),
    "includes": _Requirement("contains", Drift.NARROWER, Drift.WIDER),
    "cap": _Requirement("within", Drift.WIDER, Drift.NARROWER),
    "prior": _Requirement("prior", Drift.FEWER_EFFECTS, Drift.MORE_EFFECTS),
    "no_prior": _Requirement("no_prior", Drift.MORE_EFFECTS, Drift.FEWER_EFFECTS),
    "attention": _Requirement("attention", Drift.NONE, Drift.NONE),
}


class Changes:
    def __init__(self, old: Policy, new: Policy) -> None:
        self.old, self.new, self.comparable = old, new, comparable(old, new)

    def of(self, old: Branch, new: Branch, event: Event, drift: Drift) -> CheckChange:
        if new.refused:
            if event.undeclared:
                return CheckChange.UNCHANGED
            return CheckChange.STILL_BLOCKED if event.refused else CheckChange.NOW_BLOCKED
        gaps = {kind: self._raises(old, new, kind, event, drift) for kind in GAPS}
        blocked, narrows = max(gaps.values()), self._narrows(old, new, event, drift)
        if event.was == "blocked" and not event.gaps:
            kept = {kind for kind in GAPS if self._keeps(old, new, kind, drift)}
            suspected = {kind for kind in GAPS if old.raises(kind)}
            if suspected and suspected <= kept:  # whichever of them it was, it still holds
                if not drift and len(kept) == len(GAPS):
                    return CheckChange.UNCHANGED
                blocked = YES
        if event.refused and blocked is YES:
            recorded = event.gaps or {kind for kind in GAPS if old.raises(kind)}
            same = MAYBE not in gaps.values() and recorded == {kind for kind in GAPS if gaps[kind]}
            return CheckChange.UNCHANGED if same else CheckChange.STILL_BLOCKED
        if event.refused:
            if MAYBE in (blocked, narrows):
                return CheckChange.MAYBE_ALLOWED
            return CheckChange.NOW_NARROWS if narrows is YES else CheckChange.NOW_ALLOWED
        if blocked is YES:
            return CheckChange.NOW_BLOCKED
        if blocked is MAYBE:
            return CheckChange.MAYBE_BLOCKED if event.ran or narrows is YES else CheckChange.UNKNOWN
        if event.ran:
            return {NO: CheckChange.UNCHANGED, MAYBE: CheckChange.UNKNOWN, YES: CheckChange.NOW_NARROWS}[
                narrows
            ]
        return {NO: CheckChange.NOW_ALLOWED, MAYBE: CheckChange.MAYBE_ALLOWED, YES: CheckChange.UNCHANGED}[
            narrows
        ]

    def gains_remedy(self, old: Branch, new: Branch) -> bool:
        """Whether the call stays blocked, but with a way through that it did not have."""
        return bool(new.blocked) and bool(_ways(self.new, new) - _ways(self.old, old))

    def leave_the_same(self, old: Branch, new: Branch) -> bool:
        """Whether a call gets the same label and effects under both rules, whatever those are."""
        if not (old.rule and new.rule and self._annotated_alike(old, new)):
            return False
        return old.rule.delta == new.rule.delta and old.rule.effects == new.rule.effects

    def _raises(self, old: Branch, new: Branch, kind: str, event: Event, drift: Drift) -> Answer:
        answer, requirement = new.raises(kind), _REQUIREMENTS[kind]
        if answer is NO:
            return NO
        if event.remedied and old.raises(kind):
            offered, still_offered = old.offered(*_REMEDIES), new.offered(*_REMEDIES)
            if still_offered < offered:
                return min(answer, still_offered.negated)
            if old.raises(kind) is YES:
                return NO
            if offered:
                answer = MAYBE
        has_known_gaps = bool(event.gaps) or not event.refused
        if answer is MAYBE and has_known_gaps and self._require_the_same(old, new, requirement.key):
            if kind in event.gaps and not drift & requirement.cleared_by:
                return YES
            if kind not in event.gaps and not drift & requirement.raised_by:
                return NO
        return answer

    def _keeps(self, old: Branch, new: Branch, kind: str, drift: Drift) -> bool:
        """Whether the candidate raises this gap if the old policy did."""
        requirement = _REQUIREMENTS[kind]
        return not drift & requirement.cleared_by and self._require_the_same(old, new, requirement.key)

    def _narrows(self, old: Branch, new: Branch, event: Event, drift: Drift) -> Answer:
        """Whether the candidate asks to accept a narrowing; of a call that ran, a new one."""
        alike = self.leave_the_same(old, new)
        if not event.ran:
            still_asks = event.was == "narrowing" and alike and not drift & Drift.LOWER
            return YES if still_asks else new.narrows
        if old.narrows is YES or (alike and not drift & Drift.HIGHER):
            return NO
        return min(new.narrows, MAYBE) if event.remedied and old.narrows else new.narrows

    def _require_the_same(self, old: Branch, new: Branch, key: str) -> bool:
        if not (old.rule and new.rule and self._annotated_alike(old, new)):
            return False
        old_sends = old.rule.delta if old.generation == "G2" else old.rule.forwards
        new_sends = new.rule.delta if new.generation == "G2" else new.rule.forwards
        return getattr(old.rule.requires, key) == getattr(new.rule.requires, key) and old_sends == new_sends

    def _annotated_alike(self, old: Branch, new: Branch) -> bool:
        if not (self.comparable and old.rule and new.rule):
            return False
        return annotation_inputs(self.old, old.rule) == annotation_inputs(self.new, new.rule)


def runs(event: Event, change: CheckChange) -> Answer:
    """A call that ran runs again unless it is blocked; any other only if it is allowed outright."""
    if event.ran:
        return {CheckChange.NOW_BLOCKED: NO, CheckChange.MAYBE_BLOCKED: MAYBE}.get(change, YES)
    return {CheckChange.NOW_ALLOWED: YES, CheckChange.MAYBE_ALLOWED: MAYBE, CheckChange.UNKNOWN: MAYBE}.get(
        change, NO
    )


def merged(event: Event, changes: set[CheckChange]) -> CheckChange:
    """The change, when any one of `changes` may be the true one."""
    if len(changes) == 1:
        return next(iter(changes))
    may_go_either_way = CheckChange.UNKNOWN in changes and not event.ran
    closes = bool(changes & CLOSING)
    opens = bool(changes & OPENING) and not event.ran
    if may_go_either_way or (closes and opens):
        return CheckChange.UNKNOWN
    if closes:
        return CheckChange.MAYBE_BLOCKED
    if opens:
        return CheckChange.MAYBE_ALLOWED
    return CheckChange.STILL_BLOCKED if CheckChange.STILL_BLOCKED in changes else CheckChange.UNKNOWN


def _ways(policy: Policy, branch: Branch) -> set[tuple[str, str | None]]:
    """Who can let a blocked call through: each authority with what answers for it, and each sanitizer."""
    ways: set[tuple[str, str | None]] = set()
    for offer in branch.offers:
        if offer.kind == "authority":
            ways.update(
                (name, policy.builtin("authorities", policy.authorities[name])) for name in offer.names
            )
        elif offer.kind == "sanitizer":
            ways.update((name, None) for name in offer.names)
    return ways
