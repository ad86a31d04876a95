"""The ways in which one call can run in a conversation: made by the agent itself, or by a subagent."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache, cached_property, lru_cache
from typing import NamedTuple

from appalens.policy.evaluation.decisions import Branch, Way
from appalens.policy.evaluation.evaluate import Evaluator
from appalens.policy.evaluation.remedies import cleanings
from appalens.policy.evaluation.states import LOWEST, State
from appalens.policy.guards.kinds import CallKind
from appalens.policy.model.answers import MAYBE, NO, YES, Answer
from appalens.policy.model.audiences import LEVELS, Readers
from appalens.policy.model.names import CLAUDE_CODE_SPAWNS, host_proven
from appalens.policy.model.policy import Names, Policy


class Subagent(NamedTuple):
    """One that was started when the conversation began, to make a single call."""

    spawn: str | None  # the tool that starts it, where the policy shows one that certainly runs
    answers: bool  # whether what it read reaches its parent
    sanitizers: tuple[str, ...] = ()  # that its answer passes


class Run(NamedTuple):
    """One call, run in one way."""

    call: CallKind
    way: Way
    works: Answer
    before: State
    after: State
    branch: Branch
    subagent: Subagent | None = None

    @property
    def sanitizers(self) -> tuple[str, ...]:
        """The sanitizers that its result passes through, those of its subagent included."""
        return (*self.way.sanitizers, *(self.subagent.sanitizers if self.subagent else ()))

    def uses(self, component: str) -> bool:
        return component in (self.way.rewrite, *self.way.authorities, *self.sanitizers)

    def admits_result(self, trusted: Names) -> bool:
        """A sanitized result counts, as nothing shows what is left of it, unless the sanitizer is trusted."""
        if self.way.withholds or (self.subagent and not self.subagent.answers):
            return False
        return trusted.isdisjoint(self.sanitizers)


class Runner:
    """Finds the runs of calls under one reading of a policy, and remembers them."""

    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        self._evaluator = Evaluator(policy)
        self.lattice, self.start = self._evaluator.lattice, self._evaluator.start
        self.direct, self.delegated = cache(self._direct), cache(self._delegated)
        self.result = cache(self._result)
        self._every_effect = frozenset[str]().union(
            *(self.lattice.result(rule).possible_effects for rule in policy.rules)
        )
        self.spawns, self._spawn = self._find_spawn()

    def any_future(self, state: State) -> State:
        """A state that covers all which can follow `state`: any lower label, and any further effect."""
        return state._replace(worst=LOWEST, possible_effects=state.possible_effects | self._every_effect)

    @cached_property
    def unlistable_audiences(self) -> set[Readers]:
        """The lists of readers that a label can get, and that have a level whose members nothing lists."""
        policy = self.policy
        unlisted = set(LEVELS) - policy.directory.sourced
        labels = [policy.starting_label, *(each.target for each in policy.sanitizers.values())]
        labels += [label for rule in policy.rules for label in (rule.delta, rule.forwards)]
        return {label.audience for label in labels if label.audience and label.audience & unlisted}

    def _result(self, call: CallKind) -> State:
        try:
            return self.lattice.result(call.rule, call.arguments)
        except ValueError:  # the arguments name no audience, so the call cannot run
            return self.lattice.top

    def check(self, state: State, call: CallKind) -> Branch:
        return self._evaluator.branch(state, call.tool, call.arguments, call.rule, self.policy.release)

    def _direct(self, state: State, call: CallKind) -> list[Run]:
        branch = self.check(state, call)
        valid = MAYBE if "parameters" in branch.doubts else YES
        return [Run(call, way, min(way.works, valid), state, way.after, branch) for way in branch.ways]

    def _delegated(self, state: State, call: CallKind, may_narrow_first: bool) -> list[Run]:
        """The call in a subagent of its own, which has the starting label and shares the effects.

        No subagent can do more: one started later, or given several calls, only has a lower label. Where
        a lower label can help, `may_narrow_first` lets it have any.
        """
        worst = LOWEST if may_narrow_first else self.start.worst
        in_subagent = state._replace(best=self.start.best, worst=worst)
        return [each for run in self.direct(in_subagent, call) for each in self._returns(state, run)]

    def _returns(self, parent: State, run: Run) -> Iterator[Run]:
        """The subagent returns nothing, its answer as it is, or its answer after a chain of sanitizers."""
        lattice = self.lattice
        run = run._replace(works=min(run.works, self.spawns))
        silent = lattice.meet(parent, lattice.effects_only(run.after))
        yield run._replace(after=silent, subagent=Subagent(self._spawn, answers=False))
        yield run._replace(
            after=lattice.meet(parent, run.after), subagent=Subagent(self._spawn, answers=True)
        )
        sanitizers = [each for each in self.policy.sanitizers.values() if each.serves_subagents]
        for cleaned in cleanings(lattice, parent, run.after, sanitizers, of_subagent=True):
            yield run._replace(
                works=min(run.works, cleaned.works),
                after=lattice.meet(parent, cleaned.result),
                subagent=Subagent(self._spawn, answers=True, sanitizers=cleaned.sanitizers),
            )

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


runner_of = lru_cache(maxsize=32)(Runner)
