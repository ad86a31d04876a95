"""A breadth-first search for a sequence of calls that breaks a guard."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from appalens.policy.evaluation.states import State
from appalens.policy.guards.calls import CallPattern
from appalens.policy.guards.moves import Move, Mover
from appalens.policy.guards.patterns import Role
from appalens.policy.guards.relevance import Relevant
from appalens.policy.model.answers import MAYBE, Answer

MOST_POSITIONS = 20_000


class TooManyPositionsError(Exception):
    """The search was given up."""


class Position(NamedTuple):
    state: State
    missing: frozenset[Role]  # of `after` and `also_after`, those with no result admitted yet


@dataclass(frozen=True)
class Search:
    """With `at_least` YES it takes only moves that certainly work, so what it finds is a counterexample.

    With MAYBE it takes all that may, so finding nothing is a proof.
    """

    relevant: Relevant
    sources: frozenset[Role]
    mover: Mover
    last_mover: Mover  # for the forbidden call, which `unless` may let a person approve
    at_least: Answer
    with_subagents: bool

    def shortest(self) -> tuple[Move, ...] | None:
        start = Position(self.mover.start, self.sources)
        paths: dict[Position, tuple[Move, ...]] = {start: ()}
        waiting = deque([start])
        while waiting:
            position = waiting.popleft()
            if not position.missing:
                for move in self._forbidden_moves(position.state):
                    if move.works >= self.at_least:
                        return (*paths[position], move)
            if not any(self._forbidden_moves(self.mover.any_future(position.state))):
                continue
            for move in self._moves(position.state):
                reached = self._position_after(position, move)
                if reached not in paths and self._gains(position, reached):
                    paths[reached] = (*paths[position], move)
                    waiting.append(reached)
            if len(paths) > MOST_POSITIONS:
                raise TooManyPositionsError
        return None

    def _forbidden_moves(self, state: State) -> Iterator[Move]:
        for call in self.relevant.calls:
            if Role.NEVER in call.roles:
                yield from self.last_mover.direct(state, call)

    def _moves(self, state: State) -> Iterator[Move]:
        moves = [move for call in self.relevant.calls for move in self.mover.direct(state, call)]
        if self.with_subagents:
            moves += [move for call in self.relevant.calls for move in self._delegated(state, call)]
        return (move for move in moves if move.works >= self.at_least)

    def _delegated(self, state: State, call: CallPattern) -> Iterator[Move]:
        may_narrow_first = self.relevant.narrowing_helps and self.at_least is MAYBE
        return self.mover.delegated(state, call, may_narrow_first=may_narrow_first)

    def _position_after(self, position: Position, move: Move) -> Position:
        after, watched = move.after, self.relevant.watched_effects
        state = State(after.best, after.worst, after.effects & watched, after.possible_effects & watched)
        if move.admits_result:
            return Position(state, position.missing - move.call.roles)
        return Position(state, position.missing)

    def _gains(self, position: Position, reached: Position) -> bool:
        """Whether anything can be done from `reached` that cannot be done from `position`."""
        old, new = position.state, reached.state
        new_effects = (new.effects - old.effects) | (new.possible_effects - old.possible_effects)
        if reached.missing != position.missing or new_effects & self.relevant.wanted_effects:
            return True
        narrower = new.best.audience != old.best.audience or new.worst.audience != old.worst.audience
        return narrower and self.relevant.narrowing_helps
