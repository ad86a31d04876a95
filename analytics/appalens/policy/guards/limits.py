"""What a guard does not count as a way past it: a person's approval, and the components that it trusts."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from appalens.policy.config import Guard
from appalens.policy.evaluation.annotations import StaticAnswer, answered
from appalens.policy.evaluation.decisions import Passage
from appalens.policy.guards.kinds import CallKind
from appalens.policy.model.audiences import EVERYONE, LEVELS
from appalens.policy.model.policy import Delta, Names, Policy, Requires


class Limits(NamedTuple):
    least_passage: Passage = Passage.PERSON  # how easily the last call must run
    trusted: Names = frozenset()  # sanitizers that are taken to leave nothing of concern

    @classmethod
    def of(cls, guard: Guard) -> Limits:
        return cls(Passage.PROGRAM if guard.unless_person else Passage.PERSON, frozenset(guard.trusting))


def with_trusted_annotator(policy: Policy, guard: Guard, call: CallKind, *, as_source: bool) -> CallKind:
    """The call as an annotator that the guard trusts judges it: as strictly as its bounds allow.

    It labels a source, and asks for trusted and public data before the forbidden call. It sees the call and
    not the conversation, so it is taken to ask for its marks only where the guard always forbids the call.
    """
    rule = call.rule
    if rule.annotator not in guard.trusting or not policy.asks_annotator(rule):
        return call
    bounds = policy.bounds[rule.annotator]
    if as_source:
        audiences = set(LEVELS if bounds.audiences is None else bounds.audiences) - EVERYONE
        narrowest = [level for level in LEVELS if level in audiences] or sorted(audiences)
        lowest = min(bounds.ranks, key=policy.rank, default=None)
        answer = StaticAnswer(Delta(lowest, frozenset(narrowest[:1]) or None))
    else:
        highest = max(bounds.ranks, key=policy.rank, default=None)
        marks = frozenset() if guard.after else bounds.marks
        answer = StaticAnswer(requires=Requires(trust=highest, contains=EVERYONE, attention=marks))
    # The annotator stays, as the rest of its answer is still unknown.
    return replace(call, rule=replace(answered(policy, rule, answer), annotator=rule.annotator))
