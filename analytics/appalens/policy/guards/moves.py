"""The ways in which one call can run: by the agent itself or by a subagent, outright or through a remedy."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from appalens.policy.evaluation.decisions import Branch
from appalens.policy.evaluation.evaluate import Evaluator
from appalens.policy.evaluation.remedies import accepts, approval, sanitized
from appalens.policy.evaluation.states import Label, State
from appalens.policy.guards.calls import CallPattern
from appalens.policy.model.answers import MAYBE, NO, YES, Answer
from appalens.policy.model.audiences import NOBODY
from appalens.policy.model.names import CLAUDE_CODE_SPAWNS, host_proven
from appalens.policy.model.policy import Policy

_LOWEST = Label(0, NOBODY)


class Errand(NamedTuple):
    """A call is made by a subagent that was started when the conversation began."""

    spawn: str | None  # the tool that starts it, where the policy shows one that certainly runs
    answers: bool  # whether what it read reaches its parent
    sanitizers: tuple[str, ...] = ()  # that its answer passes; more than one needs subagents of subagents


class Move(NamedTuple):
    call: CallPattern
    way: str  # what an `.appa` step expects of it: allow, authority, sanitizer or withhold
    parties: tuple[str, ...]  # the authorities, or the sanitizer
    works: Answer
    after: State
    before: State
    branch: Branch
    errand: Errand | None = None

    @property
    def admits_result(self) -> bool:
        """A sanitized result counts, since nothing shows what a sanitizer leaves of it."""
        return self.way != "withhold" and (self.errand is None or self.errand.answers)


class Mover:
    """Finds the moves under one reading of a policy, with the authorities bound to `without` left out."""

    def __init__(self, policy: Policy, *, without: Collection[str | None]) -> None:
        authorities = {
            name: each
            for name, each in policy.authorities.items()
            if policy.builtin("authorities", each) not in without
        }
        self.policy = policy
        self._evaluator = Evaluator(replace(policy, authorities=authorities))
        self.lattice, self.start = self._evaluator.lattice, self._evaluator.start
        self.direct = cache(self._direct)
        self._every_effect = frozenset[str]().union(
            *(self.lattice.result(rule).possible_effects for rule in policy.rules)
        )
        self.spawns, self._spawn = self._find_spawn()

    def any_future(self, state: State) -> State:
        """The span of everything that `state` can become."""
        return state._replace(worst=_LOWEST, possible_effects=state.possible_effects | self._every_effect)

    def _direct(self, state: State, call: CallPattern) -> list[Move]:
        (generation,) = self.policy.generations
        branch = self._evaluator.branch(state, call.tool, call.arguments, call.rule, generation)
        if branch.refused:
            return []
        valid = MAYBE if "parameters" in branch.doubts else YES
        # It certainly runs if authorities cover whichever gaps arise, even where it is unknown which do.
        approved = approval(self._evaluator.policy, branch.gaps, generation)
        way = "authority" if approved.authorities else "allow"
        moves = [Move(call, way, approved.authorities, approved.covered, branch.after, state, branch)]
        for offer in branch.offers:
            if offer.kind in ("sanitizer", "withhold"):
                works = YES if offer.certain else MAYBE
                moves.append(Move(call, offer.kind, offer.names, works, offer.after, state, branch))
        return [move._replace(works=min(move.works, valid)) for move in moves if move.works]

    def delegated(self, state: State, call: CallPattern, *, may_narrow_first: bool) -> Iterator[Move]:
        """The call in a subagent of its own, which has the starting label and shares the effects.

        No subagent can do more: one started later, or given several calls, only has a lower label. Where
        a lower label can help, `may_narrow_first` lets it have any.
        """
        worst = _LOWEST if may_narrow_first else self.start.worst
        for move in self.direct(state._replace(best=self.start.best, worst=worst), call):
            works = min(move.works, self.spawns)
            silent = self.lattice.meet(state, self.lattice.effects_only(move.after))
            yield move._replace(works=works, after=silent, errand=Errand(self._spawn, answers=False))
            for answer, sanitizers, accepted in self._answers(move.after, works):
                errand = Errand(self._spawn, answers=True, sanitizers=sanitizers)
                yield move._replace(works=accepted, after=self.lattice.meet(state, answer), errand=errand)

    def _answers(self, answer: State, works: Answer) -> Iterator[tuple[State, tuple[str, ...], Answer]]:
        """An answer as it is, and after each chain of sanitizers that leads to another label."""
        waiting: list[tuple[State, tuple[str, ...], Answer]] = [(answer, (), works)]
        seen = {(answer, works)}
        for answer, passed, works in waiting:
            yield answer, passed, works
            for sanitizer in self.policy.sanitizers.values():
                nests = MAYBE if passed else YES
                accepted = min(works, nests, accepts(self.policy, sanitizer, answer))
                cleaned = sanitized(self.lattice, sanitizer, answer)
                if sanitizer.serves_subagents and accepted and (cleaned, accepted) not in seen:
                    seen.add((cleaned, accepted))
                    waiting.append((cleaned, (*passed, sanitizer.name), accepted))

    def _find_spawn(self) -> tuple[Answer, str | None]:
        """Whether an isolated subagent can be started, and by which tool. The host says which tools spawn."""
        policy, evaluator = self.policy, self._evaluator
        if not policy.context_control:
            return NO, None
        agents = [rule.tool for rule in policy.rules if rule.tool.startswith("agent/")]
        tools = [tool for tool in (*CLAUDE_CODE_SPAWNS, *agents) if policy.named(tool)]
        for tool in tools:
            if evaluator.check(self.start, tool).passes is YES and evaluator.result(tool) == self.lattice.top:
                return YES, tool
        host = policy.host or host_proven([rule.tool for rule in policy.written_rules])
        if policy.wildcard or host not in ("claude-code", "kagent"):
            return MAYBE, None
        decisions = [evaluator.check(self.any_future(self.start), tool) for tool in tools]
        return (MAYBE if any(each.passes or each.offers for each in decisions) else NO), None
