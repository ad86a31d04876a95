"""What a conversation has read and done. Where that is unknown, a state holds both extremes."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache, partial, reduce
from typing import Any, NamedTuple

from appalens.policy.model.answers import Answer
from appalens.policy.model.audiences import (
    NOBODY,
    PUBLIC,
    Audience,
    describe,
    filled,
    placeholders,
    readers_of,
)
from appalens.policy.model.policy import Delta, Names, Policy, Rule

Arguments = Mapping[str, Any] | None  # None when they are unknown


class Label(NamedTuple):
    trust: int  # a position in the trust chain
    audience: Audience


LOWEST = Label(0, NOBODY)


class State(NamedTuple):
    """The true label lies between `best` and `worst`, and the true effects between the two sets."""

    best: Label
    worst: Label
    effects: Names = frozenset()
    possible_effects: Names = frozenset()  # includes `effects`
    doubts: Names = frozenset()  # what the difference depends on

    def has_the_bounds_of(self, other: State) -> bool:
        """Whether the two differ in their doubts at most."""
        return self._replace(doubts=other.doubts) == other

    def label_only(self) -> State:
        return self._replace(effects=frozenset(), possible_effects=frozenset())


class Lattice:
    """The states of one policy, and the operations on them."""

    def __init__(self, policy: Policy) -> None:
        self.policy, self.directory = policy, policy.directory
        top = Label(len(policy.trust_chain) - 1, PUBLIC)
        self.top = State(top, top)
        # A re-evaluation asks these of the same few states over and over.
        self.meet, self._lower = cache(self._meet), cache(self._lower_of)
        self._either = cache(self._either_of)

    def of(self, delta: Delta, arguments: Arguments = None) -> State:
        label = Label(
            self.policy.rank(delta.trust) if delta.trust else self.top.best.trust,
            self.directory.meet(filled(delta.audience, arguments)) if delta.audience else PUBLIC,
        )
        return State(label, label)

    def result(self, rule: Rule, arguments: Arguments = None) -> State:
        """What one successful call under `rule` adds to a conversation."""
        state = self.of(rule.delta, arguments)._replace(effects=rule.effects, possible_effects=rule.effects)
        if not rule.annotator:
            return state
        bounds = self.policy.bounds[rule.annotator]
        lowest = min(map(self.policy.rank, bounds.ranks), default=self.top.best.trust)
        narrowest = NOBODY
        if bounds.audiences is not None:
            allowed = (filled(readers_of([each]), arguments) for each in bounds.audiences)
            narrowest = self.directory.meet(*(frozenset({entry}) for each in allowed for entry in each))
        answered = State(
            best=self.top.best,
            worst=Label(lowest, narrowest),
            possible_effects=bounds.effects,
            doubts=frozenset({"annotator"}),
        )
        return self.meet(state, answered)

    def effects_only(self, state: State) -> State:
        """What is left of a result that is held back."""
        return state._replace(best=self.top.best, worst=self.top.best)

    def _meet(self, first: State, second: State) -> State:
        """The state after both."""
        return _settled(
            self._lower(first.best, second.best),
            self._lower(first.worst, second.worst),
            first.effects | second.effects,
            first.possible_effects | second.possible_effects,
            first.doubts | second.doubts,
        )

    def join(self, *states: State, doubt: str) -> State:
        """The state that is one of `states`; `doubt` names what decides which."""
        return reduce(partial(self._either, doubt), states)

    def _either_of(self, doubt: str, a: State, b: State) -> State:
        doubts = a.doubts | b.doubts
        if not a.has_the_bounds_of(b):
            doubts |= {doubt}
        return _settled(
            Label(max(a.best.trust, b.best.trust), self.directory.join(a.best.audience, b.best.audience)),
            self._lower(a.worst, b.worst),
            a.effects & b.effects,
            a.possible_effects | b.possible_effects,
            doubts,
        )

    def narrows(self, state: State, result: State) -> Answer:
        """Whether admitting `result` lowers the label."""
        # An audience taken from an unknown argument may or may not be one that the label already has.
        unknown = any(map(placeholders, result.worst.audience)) and state.best.audience != NOBODY
        return Answer.of(
            certain=self._lower(state.worst, result.best) != state.worst,
            possible=unknown or self._lower(state.best, result.worst) != state.best,
        )

    def describe(self, label: Label) -> str:
        audience = " and ".join(sorted(f"[{describe(each)}]" for each in label.audience)) or "public"
        return f"{self.policy.trust_chain[label.trust]}, {audience}"

    def _lower_of(self, a: Label, b: Label) -> Label:
        if a.audience == b.audience or not b.audience:
            return Label(min(a.trust, b.trust), a.audience)
        return Label(min(a.trust, b.trust), self.directory.meet(*a.audience, *b.audience))


def _settled(best: Label, worst: Label, effects: Names, possible: Names, doubts: Names) -> State:
    if best == worst and effects == possible:
        doubts = frozenset()
    return State(best, worst, effects, possible, doubts)
