"""Follows conversations step by step. A walk meets few distinct states, so each move is worked out once."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

from appalens.policy.walking.steps import Arrival, Ending, Event, Move

S = TypeVar("S", bound=Hashable)
R = TypeVar("R", bound=Hashable)

ROOT = 0  # the lane of the root trajectory; subagents count from 1
_NEXT_SUBAGENT = -1  # a lane that only listens, and holds what a subagent with no recorded start inherits


class Walker(Protocol[S, R]):
    """Follows one trajectory. Its methods must depend on their arguments alone."""

    @property
    def start(self) -> S: ...

    def step(self, state: S, event: Event) -> tuple[S, R]:
        """The state after one of the trajectory's own checks, and what there is to say of that check."""

    def hear(self, state: S, event: Event, result: R, from_subagent: bool) -> S:
        """The state after a check elsewhere in the family, or in a subagent that may report back to it."""

    def end(self, state: S, event: Event, result: R, ending: Ending, is_own: bool) -> S:
        """The state after the recorded end of a call, of this trajectory or of another in the family."""

    def receive(self, state: S, arrival: Arrival, sender: S | None) -> S:
        """The state after a value came in from a trajectory in the state `sender`, or from elsewhere."""


class Conversation(NamedTuple):
    """Lists with one entry for each step."""

    codes: list[int]  # a position in the events or, if negative, in the moves from their end
    lanes: list[int] | None  # None if all are the root's and no step is a move
    links: list[int | None] | None  # a check and its ending share a number; other moves name a lane


class _Node:
    """A state, with the ways on from it that are known so far."""

    __slots__ = ("after_check", "after_other", "state")

    def __init__(self, state: Any) -> None:
        self.state = state
        self.after_check: dict[int, tuple[_Node, int]] = {}
        self.after_other: dict[Hashable, _Node] = {}


class Machine(Generic[S, R]):
    """A walker as a state machine, built as far as the traffic goes."""

    def __init__(self, walker: Walker[S, R], events: Sequence[Event], moves: Sequence[Move]) -> None:
        self.walker, self.events, self.moves = walker, events, moves
        self.results: list[R] = []
        self._numbers: dict[R, int] = {}
        self._nodes: dict[S, _Node] = {}
        self._spawns = [event.spawns and event.record is None for event in events]
        self.start = self._node(walker.start)

    def run(self, conversation: Conversation) -> list[int]:
        """For each check, the position of its result in `results`."""
        codes, lanes, links = conversation
        if lanes is not None:
            return list(self._family(codes, lanes, links or [None] * len(codes)))
        node, numbers = self.start, []
        for code in codes:
            node, number = node.after_check.get(code) or self._check(node, code)
            numbers.append(number)
        return numbers

    def _family(self, codes: list[int], lanes: list[int], links: list[int | None]) -> Iterator[int]:
        """A subagent whose start is not recorded begins at the family's latest spawn, or else at the root."""
        nodes = {ROOT: self.start}
        above = {ROOT: frozenset[int](), _NEXT_SUBAGENT: frozenset({ROOT})}  # who may get a lane's answer
        running: dict[int | None, tuple[int, int]] = {}
        # A subagent need not hear of the others after its last check, unless a move may yet name it.
        has_moves = min(codes) < 0
        last_steps = {} if has_moves else {lane: at for at, lane in enumerate(lanes) if lane != ROOT}
        for at, (code, lane, link) in enumerate(zip(codes, lanes, links, strict=True)):
            if lane not in nodes:
                nodes[lane], above[lane] = nodes.get(_NEXT_SUBAGENT, nodes[ROOT]), above[_NEXT_SUBAGENT]
            if code < 0:
                self._move(nodes, lane, code, link, running.get(link))
                continue
            node = nodes[lane]
            nodes[lane], number = node.after_check.get(code) or self._check(node, code)
            if link is not None:
                running[link] = code, number
            if nodes[lane] is not node:
                for other in nodes.keys() - {lane}:
                    nodes[other] = self._hear(nodes[other], code, number, other in above[lane])
            if self._spawns[code]:
                nodes[_NEXT_SUBAGENT], above[_NEXT_SUBAGENT] = nodes[lane], above[lane] | {lane}
            if last_steps.get(lane) == at:
                del nodes[lane]
            yield number

    def _move(
        self, nodes: dict[int, _Node], lane: int, code: int, link: int | None, check: tuple[int, int] | None
    ) -> None:
        move, node = self.moves[code], nodes[lane]
        if isinstance(move, Ending):
            if check is None:
                return
            nodes[lane] = self._end(node, check, code, move, is_own=True)
            if nodes[lane] is not node:
                for other in nodes.keys() - {lane}:
                    nodes[other] = self._end(nodes[other], check, code, move, is_own=False)
            return
        other_node = None if link is None else nodes.get(link)
        if not isinstance(move, Arrival):
            nodes[lane] = other_node or node
            return
        key = code, other_node
        if key not in node.after_other:
            sender = other_node.state if other_node else None
            node.after_other[key] = self._node(self.walker.receive(node.state, move, sender))
        nodes[lane] = node.after_other[key]

    def _check(self, node: _Node, code: int) -> tuple[_Node, int]:
        state, result = self.walker.step(node.state, self.events[code])
        number = self._numbers.setdefault(result, len(self.results))
        if number == len(self.results):
            self.results.append(result)
        node.after_check[code] = self._node(state), number
        return node.after_check[code]

    def _hear(self, node: _Node, code: int, number: int, from_subagent: bool) -> _Node:
        key = code, number, from_subagent
        if key not in node.after_other:
            state = self.walker.hear(node.state, self.events[code], self.results[number], from_subagent)
            node.after_other[key] = self._node(state)
        return node.after_other[key]

    def _end(self, node: _Node, check: tuple[int, int], code: int, ending: Ending, *, is_own: bool) -> _Node:
        key = check, code, is_own
        if key not in node.after_other:
            event_code, number = check
            state = self.walker.end(node.state, self.events[event_code], self.results[number], ending, is_own)
            node.after_other[key] = self._node(state)
        return node.after_other[key]

    def _node(self, state: S) -> _Node:
        if state not in self._nodes:
            self._nodes[state] = _Node(state)
        return self._nodes[state]
