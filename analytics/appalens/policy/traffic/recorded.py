"""The recorded conversations in a form that is cheap to walk many times.

A million checks are a few hundred distinct events, and a walk meets few distinct states. So events become
integers, equal conversations are walked once, and each (state, event) is worked out once.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

import numpy as np
import polars as pl

from appalens.analysis.scope import Scope
from appalens.store.database import Database

UNDECLARED = "undeclared_tool"
_SPAWN_TOOLS = ("host/claude-code/Agent", "host/claude-code/Task", "host/claude-code/Workflow")

S = TypeVar("S", bound=Hashable)
R = TypeVar("R", bound=Hashable)
K = TypeVar("K", bound=Hashable)


class Event(NamedTuple):
    """What the record says of a check."""

    tool: str
    was: str | None  # the denial kind, else the outcome
    gaps: frozenset[str]  # the gaps of a block, or UNDECLARED alone
    remedied: bool  # allowed, with an executed remedy to draw on
    stuck: bool
    moved: bool  # the conversation has run calls under another policy
    counted: bool  # it passes the filters

    @property
    def ran(self) -> bool:
        return self.was == "allowed"

    @property
    def undeclared(self) -> bool:
        return UNDECLARED in self.gaps

    @property
    def refused(self) -> bool:
        """Whether the policy stopped the call, and did not merely ask to accept a narrowing."""
        return bool(self.gaps)

    @property
    def spawns(self) -> bool:
        return self.ran and (self.tool in _SPAWN_TOOLS or self.tool.startswith("agent/"))


class Walker(Protocol[S, R]):
    """Follows one trajectory. Its methods must depend on their arguments alone."""

    @property
    def start(self) -> S: ...

    def step(self, state: S, event: Event) -> tuple[S, R]:
        """The state after one of the trajectory's own checks, and what there is to say of that check."""

    def hear(self, state: S, event: Event, result: R, from_subagent: bool) -> S:
        """The state after a step elsewhere in the family, or in a subagent that may report back to it."""


class Count(NamedTuple):
    checks: int
    conversations: int


@dataclass(frozen=True)
class Walk(Generic[R]):
    """What a walker said of each step: `results[numbers[step]]`."""

    results: list[R]
    numbers: pl.Series


class Traffic:
    """Read it once with `Traffic.read`, and share it between questions."""

    def __init__(self, events: Sequence[Event], steps: pl.DataFrame, notes: Sequence[str] = ()) -> None:
        """`steps` has conversation, lane (0 for the root), event and weight, in the order of the calls."""
        self.events, self.notes = events, tuple(notes)
        shapes = (
            steps.group_by("conversation", maintain_order=True)
            .agg("event", "lane", pl.first("weight"))
            .group_by("event", "lane", maintain_order=True)
            .agg(pl.sum("weight"))
        )
        self._shapes = shapes
        self._steps = shapes.with_row_index("conversation").explode("event", "lane")

    @classmethod
    def read(cls, db: Database, scope: Scope) -> Traffic:
        policies = None if scope.policies is None else list(scope.policies)
        rows = db.query("policy/steps", scope=scope.value, policies=policies)
        fields = list(Event._fields)
        distinct = rows.select(fields).unique().sort(fields)
        events = [
            Event(tool, was, frozenset(gaps.split()), *rest) for tool, was, gaps, *rest in distinct.rows()
        ]
        steps = rows.join(
            distinct.with_row_index("event"), on=fields, nulls_equal=True, maintain_order="left"
        )
        notes = []
        if unplaced := db.rows("policy/unplaced", scope=scope.value)[0][0]:
            notes.append(f"{unplaced:,} checks are left out, as they lack their conversation or their tool.")
        if any(event.moved for event in events):
            notes.append(
                "Some conversations also ran calls under another policy; those are judged by this one."
            )
        if not any(event.counted for event in events):
            notes.append("No OpenAPPA checks match; `appalens status` shows what the store holds.")
        return cls(events, steps.select("conversation", "lane", "event", weight=pl.lit(1, pl.Int64)), notes)

    @cached_property
    def tools(self) -> list[str]:
        return sorted({event.tool for event in self.events})

    def only(self, keep: Callable[[Event], bool]) -> Traffic:
        """The same conversations with fewer steps. Those that place the start of a subagent stay."""
        kept = [number for number, event in enumerate(self.events) if keep(event) or event.spawns]
        starts = (pl.col("lane") > 0) & pl.struct("conversation", "lane").is_first_distinct()
        return Traffic(self.events, self._steps.filter(pl.col("event").is_in(kept) | starts), self.notes)

    def walk(self, walker: Walker[S, R]) -> Walk[R]:
        machine = _Machine(walker, self.events)
        numbers: list[int] = []
        for codes, lanes in self._conversations:
            if lanes:
                numbers += machine.family(codes, lanes)
                continue
            node = machine.start
            for code in codes:
                node, number = node.edges.get(code) or machine.edge(node, code)
                numbers.append(number)
        return Walk(machine.results, pl.Series(np.array(numbers, np.uint32)))

    def count(
        self, keys: Callable[..., Iterable[K]], *walks: Walk[Any], only: Callable[[Any], object] | None = None
    ) -> dict[K, Count]:
        """The counted checks under each key, where `keys(event, *results)` gives the keys of one check.

        `only` saves work: it tells from the first walk's result whether a check can have keys at all.
        """
        said = {f"walk{n}": walk.numbers for n, walk in enumerate(walks)}
        steps, by = self._steps.with_columns(**said), ["event", *said]
        if only:
            steps = steps.filter(
                pl.col("walk0").is_in([n for n, r in enumerate(walks[0].results) if only(r)])
            )
        numbered: dict[K, int] = {}
        links = [
            (code, *numbers, numbered.setdefault(key, len(numbered)))
            for code, *numbers in steps.select(by).unique().sort(by).rows()
            if self.events[code].counted
            for key in dict.fromkeys(
                keys(self.events[code], *(walk.results[n] for walk, n in zip(walks, numbers, strict=True)))
            )
        ]
        keyed = steps.join(pl.DataFrame(links, dict.fromkeys([*by, "key"], pl.UInt32), orient="row"), on=by)
        return {key: Count(*row[1:]) for key, row in zip(numbered, _totals(keyed, "key"), strict=True)}

    def count_runs(self, walk: Walk[R], keys: Callable[[R], Iterable[K]]) -> dict[tuple[str, K], Count]:
        """The counted calls that ran, by tool and by each key of their result. Cheap for many results too."""
        numbered: dict[K, int] = {}
        links = [[numbered.setdefault(key, len(numbered)) for key in keys(result)] for result in walk.results]
        tools = [
            self.tools.index(event.tool) if event.ran and event.counted else None for event in self.events
        ]
        keyed = (
            self._steps.lazy()
            .select(
                "conversation",
                "weight",
                tool=pl.lit(pl.Series(tools, dtype=pl.UInt32)).gather("event"),
                key=pl.lit(pl.Series(links, dtype=pl.List(pl.UInt32)).gather(walk.numbers)),
            )
            .explode("key")
            .drop_nulls()
        )
        found = list(numbered)
        return {(self.tools[tool], found[key]): Count(*n) for tool, key, *n in _totals(keyed, "tool", "key")}

    @cached_property
    def _conversations(self) -> list[tuple[list[int], list[int] | None]]:
        return self._shapes.select("event", pl.when(pl.col("lane").list.max() > 0).then("lane")).rows()


def _totals(steps: pl.DataFrame | pl.LazyFrame, *by: str) -> list[tuple[Any, ...]]:
    """The columns `by`, in order, with their checks and conversations."""
    return (
        steps.lazy()
        .group_by(*by, "conversation")
        .agg(checks=pl.sum("weight"), conversations=pl.first("weight"))
        .group_by(by)
        .agg(pl.sum("checks", "conversations"))
        .sort(by)
        .collect()
        .rows()
    )


class _Node:
    """A state, with the moves from it that are known so far."""

    __slots__ = ("edges", "heard", "state")

    def __init__(self, state: Any) -> None:
        self.state = state
        self.edges: dict[int, tuple[_Node, int]] = {}
        self.heard: dict[tuple[int, int, bool], _Node] = {}


class _Machine(Generic[S, R]):
    """A walker as a state machine, built as far as the traffic goes."""

    def __init__(self, walker: Walker[S, R], events: Sequence[Event]) -> None:
        self.walker, self.events = walker, events
        self.results: list[R] = []
        self._numbers: dict[R, int] = {}
        self._nodes: dict[S, _Node] = {}
        self.start = self._node(walker.start)

    def edge(self, node: _Node, code: int) -> tuple[_Node, int]:
        state, result = self.walker.step(node.state, self.events[code])
        number = self._numbers.setdefault(result, len(self.results))
        if number == len(self.results):
            self.results.append(result)
        node.edges[code] = self._node(state), number
        return node.edges[code]

    def family(self, codes: list[int], lanes: list[int]) -> Iterable[int]:
        """A subagent starts from the family's latest spawn call or, if none is on record, from the root."""
        spawn = -1  # a lane that only listens, and holds what the next subagent inherits
        nodes, above = {0: self.start}, {0: frozenset[int](), spawn: frozenset({0})}
        ends = {lane: at for at, lane in enumerate(lanes) if lane}
        for at, (code, lane) in enumerate(zip(codes, lanes, strict=True)):
            if lane not in nodes:
                nodes[lane], above[lane] = nodes.get(spawn, nodes[0]), above[spawn]
            node = nodes[lane]
            nodes[lane], number = node.edges.get(code) or self.edge(node, code)
            if nodes[lane] is not node:
                for other in nodes.keys() - {lane}:
                    nodes[other] = self._hear(nodes[other], code, number, other in above[lane])
            if self.events[code].spawns:
                nodes[spawn], above[spawn] = nodes[lane], above[lane] | {lane}
            if ends.get(lane) == at:
                del nodes[lane]
            yield number

    def _hear(self, node: _Node, code: int, number: int, from_subagent: bool) -> _Node:
        if (key := (code, number, from_subagent)) not in node.heard:
            state = self.walker.hear(node.state, self.events[code], self.results[number], from_subagent)
            node.heard[key] = self._node(state)
        return node.heard[key]

    def _node(self, state: S) -> _Node:
        if state not in self._nodes:
            self._nodes[state] = _Node(state)
        return self._nodes[state]
