"""Decides guards over all sequences of calls: `verify` for one policy, `compare` for a change."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from enum import StrEnum
from functools import cache
from typing import NamedTuple

from appalens.policy.config import Guard
from appalens.policy.guards import telling
from appalens.policy.guards.calls import example_of, kinds_of_calls
from appalens.policy.guards.moves import Move, Mover
from appalens.policy.guards.patterns import Pattern, Patterns, Role, patterns_of, tools_of
from appalens.policy.guards.relevance import relevant
from appalens.policy.guards.search import MOST_POSITIONS, Search, TooManyPositionsError
from appalens.policy.loading.readings import readings
from appalens.policy.model.answers import MAYBE, NO, YES
from appalens.policy.model.places import PolicyError
from appalens.policy.model.policy import Policy
from appalens.policy.wording import listed

_UNBOUND = None  # what `Policy.builtin` gives for an authority that nothing implements


class Verdict(StrEnum):
    """From the strongest to the weakest."""

    HOLDS = "holds"
    DEPENDS = "depends"
    BROKEN = "broken"

    @property
    def weakness(self) -> int:
        return list(Verdict).index(self)


class Runtime(NamedTuple):
    generation: str
    host: str | None


@dataclass(frozen=True)
class Judgement:
    guard: Guard
    verdict: Verdict
    moves: tuple[Move, ...] = ()  # a shortest sequence that breaks the guard, or that may
    rests_on: tuple[str, ...] = ()  # for `depends`
    only_under: str | None = None  # the runtimes that give this verdict, where others give a stronger one
    by_runtime: Mapping[Runtime, Verdict] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()

    @property
    def steps(self) -> list[str]:
        """The tools of `moves`, after those that start its subagents."""
        spawns = [move.errand.spawn for move in self.moves if move.errand and move.errand.spawn]
        return [*spawns, *(move.call.tool for move in self.moves)]

    @property
    def reason(self) -> str | None:
        parts = []
        if self.verdict is Verdict.BROKEN:
            parts.append(telling.story(self.moves))
        elif self.verdict is Verdict.DEPENDS:
            parts.append(f"rests on {listed(self.rests_on)}")
        if self.only_under:
            parts.append(f"only under {self.only_under}")
        return "; ".join(parts) or None


class Shift(NamedTuple):
    """One guard before and after a change."""

    before: Judgement
    after: Judgement

    @property
    def weaker(self) -> bool:
        """Whether its verdict got weaker, as a whole or under one runtime that may read both policies."""
        old, new = self.before.by_runtime, self.after.by_runtime
        pairs = [(self.before.verdict, self.after.verdict), *((old[k], new[k]) for k in old if k in new)]
        return any(now.weakness > was.weakness for was, now in pairs)


def verify(policy: Policy, guards: Sequence[Guard]) -> list[Judgement]:
    """A judgement for each guard. Raises `PolicyError` for a pattern that matches no tool."""
    if not guards:
        return []
    prover = _Prover(policy, guards)
    _refuse_idle_patterns(guards, prover)
    return [prover.judge(guard) for guard in guards]


class Verified(NamedTuple):
    judgements: list[Judgement]
    unusable: dict[Guard, PolicyError]


def verify_usable(policy: Policy, guards: Sequence[Guard]) -> Verified:
    """`verify`, for a report that must go on when one guard has a mistake."""
    usable, unusable = [], {}
    for guard in guards:
        try:
            _refuse_idle_patterns([guard], _Prover(policy, [guard]))
        except PolicyError as error:
            unusable[guard] = error
        else:
            usable.append(guard)
    return Verified(verify(policy, usable), unusable)


def compare(old: Policy, new: Policy, guards: Sequence[Guard]) -> list[Shift]:
    """Each guard under both policies. A pattern needs a tool in one of them: a change may add or drop it."""
    before, after = _Prover(old, guards), _Prover(new, guards)
    _refuse_idle_patterns(guards, after, before)
    may_rename = bool(after.ruled_tools() - before.ruled_tools())
    return [Shift(before.judge(guard), _judge_after_edit(after, guard, may_rename)) for guard in guards]


def _judge_after_edit(prover: _Prover, guard: Guard, may_rename: bool) -> Judgement:
    """A guard that has lost its tools proves nothing if the edit may have given them other names."""
    judgement = prover.judge(guard)
    idle = [pattern.text for pattern in _all(patterns_of(guard)) if not prover.tools(pattern)]
    warnings = [f"guard {guard.name!r}: {text} matches no tool of the new policy" for text in idle]
    if idle and may_rename and judgement.verdict is Verdict.HOLDS:
        doubts = tuple(f"whether a newly declared tool took the place of {text}" for text in idle)
        judgement = replace(judgement, verdict=Verdict.DEPENDS, rests_on=doubts)
    return replace(judgement, warnings=(*judgement.warnings, *warnings))


def weakened(old: Policy, new: Policy, guards: Sequence[Guard]) -> list[Shift]:
    return [shift for shift in compare(old, new, guards) if shift.weaker]


def refuse_idle_patterns(policy: Policy, guard: Guard) -> None:
    """Raise `PolicyError` for a pattern that matches no tool."""
    _refuse_idle_patterns([guard], _Prover(policy, [guard]))


def _all(patterns: Patterns) -> list[Pattern]:
    return [pattern for listed_patterns in patterns.values() for pattern in listed_patterns]


class _Prover:
    """Judges the guards of one policy under every runtime that may read it. The weakest verdict counts."""

    def __init__(self, policy: Policy, guards: Sequence[Guard]) -> None:
        patterns = [pattern for guard in guards for pattern in _all(patterns_of(guard))]
        self._readings = readings(policy, tools=["*".join(pattern.glob) for pattern in patterns])
        self._mover = cache(Mover)

    def tools(self, pattern: Pattern, *, with_own_rule: bool = False) -> list[str]:
        return [
            tool
            for policy in self._readings
            for tool in tools_of(policy, [pattern])
            if pattern.names(tool) and (policy.named(tool) or not with_own_rule)
        ]

    def ruled_tools(self) -> set[str]:
        return {rule.tool for policy in self._readings for rule in policy.rules}

    def judge(self, guard: Guard) -> Judgement:
        patterns = patterns_of(guard)
        found = {
            Runtime(policy.generations[0], policy.host): self._judge_reading(policy, guard, patterns)
            for policy in self._readings
        }
        weakest = max(found.values(), key=lambda each: (each.verdict.weakness, -len(each.steps)))
        by_runtime = {runtime: each.verdict for runtime, each in found.items()}
        judgement = replace(
            weakest, by_runtime=by_runtime, only_under=_only_under(weakest.verdict, by_runtime)
        )
        # Under "*" every id is a tool, a misspelt one too.
        unruled = [
            pattern.text
            for pattern in _all(patterns)
            if self.tools(pattern) and not self.tools(pattern, with_own_rule=True)
        ]
        warnings = [
            f'guard {guard.name!r}: only the "*" rule covers {text}; check its spelling' for text in unruled
        ]
        if unruled and judgement.verdict is Verdict.HOLDS:
            spellings = tuple(f"the spelling of {text}" for text in unruled)
            judgement = replace(judgement, verdict=Verdict.DEPENDS, rests_on=spellings)
        return replace(judgement, warnings=(*judgement.warnings, *warnings))

    def _judge_reading(self, policy: Policy, guard: Guard, patterns: Patterns) -> Judgement:
        excused = ("hitl",) if guard.unless_person else ()
        mover = self._mover(policy, without=())
        needed = relevant(mover.lattice, kinds_of_calls(policy, tools_of(policy, _all(patterns)), patterns))
        possible = Search(
            relevant=needed,
            sources=frozenset(patterns) - {Role.NEVER},
            mover=mover,
            last_mover=self._mover(policy, without=excused),
            at_least=MAYBE,
            with_subagents=mover.spawns is not NO,
        )
        try:
            suspected = possible.shortest()
            if suspected is None:
                return Judgement(guard, Verdict.HOLDS)
            examples = (example_of(policy, call) for call in needed.calls)
            certain = replace(
                possible,
                relevant=needed._replace(calls=[call for call in examples if call]),
                mover=self._mover(policy, without=(_UNBOUND,)),
                last_mover=self._mover(policy, without=(_UNBOUND, *excused)),
                at_least=YES,
            )
            # A sequence with no subagent comes first, as only that can be written as a test.
            moves = replace(certain, with_subagents=False).shortest()
            if moves is None and certain.with_subagents:
                moves = certain.shortest()
        except TooManyPositionsError:
            limit = f"states beyond the {MOST_POSITIONS:,} that were searched"
            warning = f"guard {guard.name!r} was not decided: it rests on {limit}"
            return Judgement(guard, Verdict.DEPENDS, rests_on=(limit,), warnings=(warning,))
        if moves is not None:
            return Judgement(guard, Verdict.BROKEN, moves)
        return Judgement(guard, Verdict.DEPENDS, suspected, telling.doubts(policy, suspected))


def _only_under(verdict: Verdict, by_runtime: Mapping[Runtime, Verdict]) -> str | None:
    alike = [runtime for runtime, each in by_runtime.items() if each is verdict]
    if len(alike) == len(by_runtime):
        return None
    generations = sorted({runtime.generation for runtime in alike})
    hosts = sorted({str(runtime.host) for runtime in alike})
    limits = []
    if len(generations) < len({runtime.generation for runtime in by_runtime}):
        limits.append(listed(generations, "or"))
    if len(hosts) < len({runtime.host for runtime in by_runtime}):
        limits.append(f"the host {listed(hosts, 'or')}")
    return listed(limits) or "some runtimes"


def _refuse_idle_patterns(guards: Sequence[Guard], *provers: _Prover) -> None:
    for guard in guards:
        for pattern in _all(patterns_of(guard)):
            if not any(prover.tools(pattern) for prover in provers):
                known = sorted(tool for prover in provers for tool in prover.ruled_tools())
                written = "*".join(pattern.glob)
                close = [tool for tool in known if tool.endswith(f"/{written}")]
                close += get_close_matches(written, known, n=1)
                advice = (
                    f"did you mean {close[0]}?"
                    if close
                    else "write family/namespace/tool, with * for any text"
                )
                detail = f"guard {guard.name!r}: {pattern.text!r} matches no tool of the policy; {advice}"
                raise PolicyError(guard.place, detail)
