"""Takes a walker through conversations. A walk meets few distinct states, so each step is worked out once."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

from appalens.policy.calls import Call, CallEnded, OtherStep, SubagentStarted, ValueReceived

S = TypeVar("S", bound=Hashable)
R = TypeVar("R", bound=Hashable)

ROOT = 0  # the number of the root trajectory; subagents count from 1
_NEXT_SUBAGENT = -1  # holds what a subagent inherits if its start is not recorded


class Walker(Protocol[S, R]):
    """Keeps a state for one trajectory. Its methods must depend on their arguments alone."""

    @property
    def start(self) -> S: ...

    def on_call(self, state: S, call: Call) -> tuple[S, R]:
        """The state after one of the trajectory's own calls, and what there is to say of that call."""

    def on_call_elsewhere(self, state: S, call: Call, said: R, may_be_reported: bool) -> S:
        """The state after a call by another agent of the conversation.

        It `may_be_reported` if that agent is a subagent of this one, and its answer is not recorded.
        """

    def on_end(self, state: S, call: Call, said: R, end: CallEnded, is_own: bool) -> S:
        """The state after the recorded end of a call, by this agent or by another."""

    def on_value(self, state: S, value: ValueReceived, sender: S | None) -> S:
        """The state after a value came in from a trajectory in the state `sender`, or from elsewhere."""


class Conversation(NamedTuple):
    """Lists with one entry for each step."""

    codes: list[int]  # an index into the calls or, if negative, into the other steps
    trajectories: list[int] | None  # None if every step is a call of the root
    links: list[int | None] | None  # a call and its end share a number; other steps name a trajectory


class _Node:
    """A state, with the transitions from it that are known so far."""

    __slots__ = ("after_call", "after_other", "state")

    def __init__(self, state: Any) -> None:
        self.state = state
        self.after_call: dict[int, tuple[_Node, int]] = {}
        self.after_other: dict[Hashable, _Node] = {}


class StateMachine(Generic[S, R]):
    """A walker's states and transitions, built as far as the conversations go."""

    def __init__(self, walker: Walker[S, R], calls: Sequence[Call], other_steps: Sequence[OtherStep]) -> None:
        self.walker, self.calls, self.other_steps = walker, calls, other_steps
        self.results: list[R] = []
        self._numbers: dict[R, int] = {}
        self._nodes: dict[S, _Node] = {}
        self._starts_unrecorded = [call.starts_subagent and call.known is None for call in calls]
        self.start = self._node(walker.start)

    def run(self, conversation: Conversation) -> list[int]:
        """For each call, the index in `results` of what the walker said of it."""
        codes, trajectories, links = conversation
        if trajectories is not None:
            return list(self._run_in_full(codes, trajectories, links or [None] * len(codes)))
        node, numbers = self.start, []
        for code in codes:
            node, number = node.after_call.get(code) or self._call(node, code)
            numbers.append(number)
        return numbers

    def _run_in_full(self, codes: list[int], agents: list[int], links: list[int | None]) -> Iterator[int]:
        """A subagent with no recorded start begins at the latest call that starts one, or at the root."""
        nodes = {ROOT: self.start}
        may_report_to = {ROOT: frozenset[int](), _NEXT_SUBAGENT: frozenset({ROOT})}
        running: dict[int | None, tuple[int, int]] = {}  # by link, the call's code and its result's number
        # A subagent is dropped after the last step that names it, so that later calls need not reach it.
        finished_at = self._last_steps(codes, agents, links) if max(agents) != ROOT else {}

        for at, (code, agent, link) in enumerate(zip(codes, agents, links, strict=True)):
            if agent not in nodes:
                nodes[agent] = nodes.get(_NEXT_SUBAGENT, nodes[ROOT])
                may_report_to[agent] = may_report_to[_NEXT_SUBAGENT]
            node = nodes[agent]
            if code >= 0:
                nodes[agent], number = node.after_call.get(code) or self._call(node, code)
                if link is not None:
                    running[link] = code, number
                if nodes[agent] is not node:
                    for other in nodes.keys() - {agent}:
                        may_be_reported = other in may_report_to[agent]
                        nodes[other] = self._call_elsewhere(nodes[other], code, number, may_be_reported)
                if self._starts_unrecorded[code]:
                    nodes[_NEXT_SUBAGENT] = nodes[agent]
                    may_report_to[_NEXT_SUBAGENT] = may_report_to[agent] | {agent}
                yield number
            elif isinstance(step := self.other_steps[code], CallEnded):
                if link in running:
                    self._end_everywhere(nodes, agent, running[link], step)
            elif isinstance(step, SubagentStarted):
                nodes[agent], may_report_to[agent] = nodes.get(link or ROOT, node), frozenset()
            else:
                nodes[agent] = self._value(node, step, None if link is None else nodes.get(link))
            if at in finished_at:
                nodes.pop(finished_at[at], None)

    def _last_steps(self, codes: list[int], agents: list[int], links: list[int | None]) -> dict[int, int]:
        """The subagents, each by the last step that names it."""
        last_steps = {}
        for at, (code, agent, link) in enumerate(zip(codes, agents, links, strict=True)):
            last_steps[agent] = at
            if code < 0 and link is not None and not isinstance(self.other_steps[code], CallEnded):
                last_steps[link] = at
        return {at: agent for agent, at in last_steps.items() if agent != ROOT}

    def _call(self, node: _Node, code: int) -> tuple[_Node, int]:
        state, result = self.walker.on_call(node.state, self.calls[code])
        number = self._numbers.setdefault(result, len(self.results))
        if number == len(self.results):
            self.results.append(result)
        node.after_call[code] = self._node(state), number
        return node.after_call[code]

    def _call_elsewhere(self, node: _Node, code: int, number: int, may_be_reported: bool) -> _Node:
        key = code, number, may_be_reported
        if key not in node.after_other:
            call, said = self.calls[code], self.results[number]
            state = self.walker.on_call_elsewhere(node.state, call, said, may_be_reported)
            node.after_other[key] = self._node(state)
        return node.after_other[key]

    def _end_everywhere(
        self, nodes: dict[int, _Node], agent: int, call: tuple[int, int], end: CallEnded
    ) -> None:
        before = nodes[agent]
        nodes[agent] = self._end(before, call, end, is_own=True)
        if nodes[agent] is not before:
            for other in nodes.keys() - {agent}:
                nodes[other] = self._end(nodes[other], call, end, is_own=False)

    def _end(self, node: _Node, call: tuple[int, int], end: CallEnded, *, is_own: bool) -> _Node:
        key = call, end, is_own
        if key not in node.after_other:
            code, number = call
            state = self.walker.on_end(node.state, self.calls[code], self.results[number], end, is_own)
            node.after_other[key] = self._node(state)
        return node.after_other[key]

    def _value(self, node: _Node, value: ValueReceived, sender: _Node | None) -> _Node:
        key = value, sender
        if key not in node.after_other:
            state = self.walker.on_value(node.state, value, sender.state if sender else None)
            node.after_other[key] = self._node(state)
        return node.after_other[key]

    def _node(self, state: S) -> _Node:
        if state not in self._nodes:
            self._nodes[state] = _Node(state)
        return self._nodes[state]
