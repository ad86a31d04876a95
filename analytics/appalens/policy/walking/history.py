"""Which earlier calls bear on a check. Labels only fall, so each of them can be judged by itself."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple, TypeVar

from appalens.policy.calls import Call, CallEnded, ValueReceived
from appalens.policy.evaluation.evaluate import Evaluator
from appalens.policy.evaluation.known_calls import KnownCall
from appalens.policy.evaluation.members import Spelling
from appalens.policy.evaluation.recorded import RecordEvaluator
from appalens.policy.evaluation.states import Label, Lattice, State
from appalens.policy.model.answers import MAYBE, YES, Answer, agreed
from appalens.policy.model.audiences import PUBLIC, describe
from appalens.policy.model.policy import Rule

T = TypeVar("T")

LABELS = {"trust_floor": "untrusted", "includes": "private"}  # what a gap says of the data


class CallResult(NamedTuple):
    """The label or the effects that one earlier call left."""

    tool: str  # or in words, where a value came from outside the conversation
    left: State
    rule: Rule | None = None  # that decided the call, where only one can have
    known: KnownCall | None = None
    kind: str | None = None
    left_under_other: State | None = None  # what it would have left under a second policy
    arrived: Answer = YES  # in doubt if a remedy, a failure or a subagent may have kept it back
    by_subagent: bool = False  # a subagent of this trajectory made the call


class History(NamedTuple):
    """The results before a check that carry a label or an effect."""

    labels: frozenset[CallResult] = frozenset()  # those that reached this trajectory
    effects: frozenset[CallResult] = frozenset()  # anywhere in the conversation
    running: tuple[CallResult, ...] = ()  # the effects of calls that have not ended

    @property
    def calls(self) -> set[tuple[str, KnownCall | None]]:
        """Each call by its tool, and by what is known of it."""
        return {(each.tool, each.known) for each in (*self.labels, *self.effects, *self.running)}

    def joined(self, other: History) -> History:
        if other == _EMPTY:
            return self
        return History(self.labels | other.labels, self.effects | other.effects, self.running + other.running)


_EMPTY = History()


class Marking(NamedTuple):
    certain: Answer
    value: str | None  # the rank or the readers, where they are known


class SourceCall(NamedTuple):
    """An earlier call that made a trajectory untrusted or private."""

    result: CallResult
    label: str  # one of the values of LABELS
    marking: Marking
    only_under_other: bool  # it is the second policy that labels it


class HistoryWalker:
    """A walker that gives the history before each call, with the results that either policy marks."""

    start = _EMPTY

    def __init__(self, evaluator: Evaluator, other: Evaluator | None = None) -> None:
        spelling = Spelling(*(each.policy for each in (evaluator, other) if each))
        self.own = RecordEvaluator(evaluator, spelling)
        self.other = RecordEvaluator(other, spelling) if other else None
        self._at_once, self._at_end = cache(self._left_at_once), cache(self._left_at_end)
        self._sources = cache(self._sources_in)

    def on_call(self, state: History, call: Call) -> tuple[History, History]:
        return state.joined(self._at_once(call)), state

    def on_call_elsewhere(self, state: History, call: Call, said: History, may_be_reported: bool) -> History:
        left = self._at_once(call)
        reported = left.labels if may_be_reported else ()
        labels = frozenset(result._replace(arrived=MAYBE, by_subagent=True) for result in reported)
        return state.joined(left._replace(labels=labels))

    def on_end(self, state: History, call: Call, said: History, end: CallEnded, is_own: bool) -> History:
        if end.closes:
            for result in self._at_once(call).running:
                state = state._replace(running=without_one(state.running, result))
        left = self._at_end(call, end)
        return state.joined(left if is_own else History(effects=left.effects))

    def on_value(self, state: History, value: ValueReceived, sender: History | None) -> History:
        label = self.own.state(value.label)
        if sender is not None:
            results = sender.labels - state.labels
            if value.sanitized:
                results = frozenset(_sanitized(result, label.best) for result in results)
            if value.is_answer:
                results = frozenset(result._replace(by_subagent=True) for result in results)
            return state.joined(History(labels=results))
        if value.source is None:
            return state
        return state.joined(
            self._history(CallResult(value.source, label), self.own.state(None, value.effects))
        )

    def sources(self, history: History) -> Iterator[SourceCall]:
        for result in sorted(history.labels, key=lambda result: result.tool):
            yield from self._sources(result)

    def labels_left(self, call: Call, end: CallEnded | None) -> dict[str, Answer]:
        """The labels that one call gives its trajectory."""
        left = self._at_end(call, end) if end else self._at_once(call)
        return {source.label: source.marking.certain for source in self.sources(left)}

    def may_leave_something(self, call: Call) -> bool:
        """Whether the call may be in a history."""
        if not call.ran:
            return False
        result = self._result(call)
        return bool(self._sources(result) or result.left.possible_effects)

    def _sources_in(self, result: CallResult) -> list[SourceCall]:
        own = markings(self.own.lattice, result.left)
        other = {}
        if self.other and result.left_under_other:
            other = markings(self.other.lattice, result.left_under_other)
        return [
            SourceCall(result, label, Marking(min(result.arrived, certain), value), label not in own)
            for label, (certain, value) in (other | own).items()
        ]

    def _result(self, call: Call) -> CallResult:
        """What the policies say that the call leaves if it succeeds."""
        other = result_of(self.other, call).label_only() if self.other else None
        return CallResult(
            call.tool, result_of(self.own, call), self._rule(call), call.known, call.kind, other
        )

    def _left_at_once(self, call: Call) -> History:
        if not call.ran or not call.succeeded or call.under_other_policy:
            return _EMPTY
        result = self._result(call)._replace(arrived=call.succeeded)
        effects = effects_of(self.own.lattice, result.left)
        if call.record:  # its effects are only reserved until it ends
            reserved = result._replace(left=effects, left_under_other=None)
            return History(running=(reserved,)) if effects.possible_effects else _EMPTY
        if may_be_softened(self.own.evaluator, call):
            result = result._replace(arrived=MAYBE)
        return self._history(result._replace(left=result.left.label_only()), effects)

    def _left_at_end(self, call: Call, end: CallEnded) -> History:
        result = self._result(call)._replace(left=self.own.state(end.label))
        if end.label is None or call.under_other_policy:
            result = result._replace(left_under_other=None)
        elif end.sanitized and self.other and result.left_under_other:
            in_doubt = label_in_doubt(self.other.lattice, result.left_under_other)
            result = result._replace(left_under_other=in_doubt)
        return self._history(result, self.own.state(None, end.effects))

    def _history(self, label: CallResult, effects: State) -> History:
        """The history of one call that left this label and these effects."""
        left = History(labels=frozenset({label})) if self._sources(label) else _EMPTY
        if effects.possible_effects:
            result = CallResult(label.tool, effects, label.rule, label.known, label.kind)
            left = left._replace(effects=frozenset({result}))
        return left

    def _rule(self, call: Call) -> Rule | None:
        if call.known is None or call.under_other_policy:
            return None
        rules = {choice.rule for choice in self.own.choices(call.tool, call.known) if choice.rule}
        return rules.pop() if len(rules) == 1 else None


def result_of(evaluator: RecordEvaluator, call: Call) -> State:
    """What the call leaves if it succeeds, under whichever rule may decide it."""
    if call.known is None:
        return evaluator.evaluator.result(call.tool)
    branches = evaluator.branches(evaluator.lattice.top, call)
    results = [evaluator.result(branch.rule, call.record) for branch in branches if branch.rule]
    return evaluator.lattice.join(*results, doubt="selector") if results else evaluator.lattice.top


def _sanitized(result: CallResult, received: Label) -> CallResult:
    """What is left of a subagent's read in an answer that a sanitizer gave this label."""
    read = result.left.best
    label = Label(max(read.trust, received.trust), received.audience if read.audience else PUBLIC)
    return result._replace(left=State(label, label), left_under_other=None)


def without_one(items: tuple[T, ...], item: T) -> tuple[T, ...]:
    rest = list(items)
    if item in rest:
        rest.remove(item)
    return tuple(rest)


def may_be_softened(evaluator: Evaluator, call: Call) -> bool:
    """Whether a remedy of which nothing more is known may have sanitized or withheld the call's result."""
    policy, tool = evaluator.policy, call.tool
    if not call.remedied or call.known is not None or not policy.confines(tool):
        return False
    sanitizers = [each for each in policy.sanitizers.values() if "tool_output" in each.on]
    if any(each.serves(rule) for each in sanitizers for rule in policy.candidates(tool)):
        return True
    can_withhold = any(release.withholds_results for release in policy.releases)
    return can_withhold and bool(evaluator.result(tool).possible_effects)


def label_in_doubt(lattice: Lattice, state: State) -> State:
    """`state` with its effects, and with a label that may or may not have arrived."""
    return lattice.join(state, effects_of(lattice, state), doubt="remedy")


def effects_of(lattice: Lattice, state: State) -> State:
    """`state` without its label, and without the doubts about that."""
    return lattice.meet(lattice.top, lattice.effects_only(state))


def markings(lattice: Lattice, result: State) -> dict[str, Marking]:
    """Whether a result is untrusted, private, or both."""
    best, worst, highest = result.best, result.worst, lattice.top.best.trust
    rank = lattice.policy.trust_chain[best.trust] if best.trust == worst.trust else None
    readers = " and ".join(sorted(map(describe, best.audience))) if best.audience == worst.audience else None
    found = {
        "untrusted": Marking(agreed([best.trust < highest, worst.trust < highest]), rank),
        "private": Marking(agreed([bool(best.audience), bool(worst.audience)]), readers),
    }
    return {label: marking for label, marking in found.items() if marking.certain}
