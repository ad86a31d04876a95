"""What a policy says of calls where the records do not.

No policy checked the calls in a transcript, so a trial decides them. Each is judged after the calls that
really ran before it, less those that the policy certainly refuses. Whoever is asked for an approval is taken
to give it, since the call did run.
"""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

from appalens.policy.calls import (
    SELECTOR_MISS,
    UNDECLARED,
    UNUSABLE_ARGUMENTS,
    Call,
    CallEnded,
    PolicyDecision,
    ValueReceived,
)
from appalens.policy.evaluation import evaluate
from appalens.policy.evaluation.decisions import GAPS, Branch, Passage
from appalens.policy.evaluation.evaluate import Evaluator
from appalens.policy.evaluation.recorded import RecordEvaluator
from appalens.policy.evaluation.states import State
from appalens.policy.model.answers import MAYBE, NO, YES, Answer, agreed
from appalens.policy.model.audiences import EVERYONE, placeholders
from appalens.policy.model.policy import Names
from appalens.policy.walking.history import effects_of, label_in_doubt, result_of

NOT_KNOWABLE = (
    "No policy checked these calls, so each is judged after those that really ran before it. After a block "
    "the agent would have gone on differently, which a replay cannot know."
)


class Tried(NamedTuple):
    """What the policy would have done with one call."""

    stopped: Answer = NO  # a narrowing stops nothing, as the agent can accept it
    needs: Passage = Passage.RUNS  # the help that lets it through if it is stopped
    gaps: Names = frozenset()  # as in `Call`
    has_no_way: bool = False  # it is certainly stopped, and nobody can let it through


class Trial:
    """A walker that decides the calls that ran with no policy."""

    def __init__(self, evaluator: RecordEvaluator) -> None:
        self._evaluator, self._lattice = evaluator, evaluator.lattice
        self.start = evaluator.evaluator.start
        self._left = cache(self._left_by)

    def on_call(self, state: State, call: Call) -> tuple[State, Tried]:
        if call.decision is not None or not call.ran:
            return state, Tried()
        branches = self._evaluator.branches(state, call)
        helps = [branch.help_needed for branch in branches]
        stopped = agreed(branch.passes for branch in branches).negated
        has_no_way = stopped is YES and max(helps) is Passage.REFUSED
        tried = Tried(stopped, min(helps), _certain_gaps(branches), has_no_way)
        return self._lattice.meet(state, self._left(call, tried)), tried

    def on_call_elsewhere(self, state: State, call: Call, said: Tried, may_be_reported: bool) -> State:
        left = self._left(call, said)
        heard = label_in_doubt(self._lattice, left) if may_be_reported else effects_of(self._lattice, left)
        return self._lattice.meet(state, heard)

    def on_end(self, state: State, call: Call, said: Tried, end: CallEnded, is_own: bool) -> State:
        return state  # only a call that a runtime checked ends at a later step

    def on_value(self, state: State, value: ValueReceived, sender: State | None) -> State:
        return self._lattice.meet(state, sender.label_only()) if sender else state

    def _left_by(self, call: Call, tried: Tried) -> State:
        if tried.has_no_way or not call.ran or not call.succeeded:
            return self._lattice.top
        result = result_of(self._evaluator, call)
        return result if call.succeeded is YES else label_in_doubt(self._lattice, result)


def _certain_gaps(branches: tuple[Branch, ...]) -> Names:
    """Empty unless all of them are certain."""
    if all(branch.undeclared for branch in branches):
        return frozenset({UNDECLARED})
    if all(branch.rule is None for branch in branches):
        return frozenset({SELECTOR_MISS})
    if all(branch.refused for branch in branches):
        return frozenset({UNUSABLE_ARGUMENTS})
    raised = {kind: agreed(branch.raises(kind) for branch in branches) for kind in GAPS}
    return frozenset() if MAYBE in raised.values() else frozenset(kind for kind in GAPS if raised[kind])


def as_decided(evaluator: Evaluator, call: Call, tried: Tried) -> Call:
    """The call with what the policy adds to its record. One that it only may have stopped stays as it ran."""
    if missed_selectors(evaluator, call) is YES:
        return call._replace(gaps=frozenset({SELECTOR_MISS}))
    if tried.stopped is not YES:
        return call
    if not tried.has_no_way:
        return call._replace(decision=PolicyDecision.BLOCKED, remedied=True)
    decision = PolicyDecision.ERROR if UNDECLARED in tried.gaps else PolicyDecision.BLOCKED
    return call._replace(ran=False, decision=decision, gaps=tried.gaps, stuck=True)


def missed_selectors(evaluator: Evaluator, call: Call) -> Answer:
    """Whether the call was denied because it matched none of its tool's selectors.

    The runtime denies such a call with no gap. It does the same where the arguments are unusable, or where
    it cannot get the members of an audience.
    """
    if SELECTOR_MISS in call.gaps:
        return YES
    if call.decision is not PolicyDecision.UNEXPLAINED:
        return NO
    decision = evaluator.check(evaluator.start, call.tool)
    has_other_reasons = any(
        rule.parameters
        or rule.annotator
        or rule.requires.within
        or rule.requires.contains not in (None, EVERYONE)
        or placeholders(rule.delta.audience)
        for rule in decision.rules
    )
    can_miss = any(branch.invalid == evaluate.SELECTOR_MISS for branch in decision.branches)
    return Answer.of(certain=can_miss and not has_other_reasons, possible=can_miss)
