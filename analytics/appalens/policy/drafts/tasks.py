"""What a decision or an option's id asks `policy change` to do, and the ways to do it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from appalens.errors import UsageError
from appalens.policy.config import Decision, Guard
from appalens.policy.drafts import repairs
from appalens.policy.drafts.applying import Fix
from appalens.policy.drafts.options import Option, Problem
from appalens.policy.drafts.propose import Proposer
from appalens.policy.drafts.tighten import Tightener, Tightening, repair_id
from appalens.policy.finding_ids import (
    BROKEN_GUARD,
    CONSTANT_ANNOTATOR,
    STUCK,
    UNDECLARED,
    gap_entry,
    guard_id,
)
from appalens.policy.guards.verify import Judgement, Verdict
from appalens.policy.model.policy import Policy
from appalens.policy.walking.past import Past
from appalens.policy.walking.traffic import Traffic
from appalens.policy.wording import listed

_ABSENCES = {
    STUCK: "no conversation under this policy is stuck on that tool",
    UNDECLARED: "no check under this policy found that tool undeclared",
    BROKEN_GUARD: "no guard has this id",
}


class TaskCandidate(NamedTuple):
    id: str
    fix: Fix
    draft: Option | Tightening


@dataclass(frozen=True, kw_only=True)
class Task:
    """One thing to fix, with the ways to do it from the best to the worst."""

    finding: str | None
    candidates: Sequence[TaskCandidate] = ()
    problem: Problem | None = None  # the blocks to free
    guard: Guard | None = None  # to repair
    obstacles: Sequence[str] = ()  # why there are no other candidates
    decision: Decision | None = None  # None if an id was named
    is_absent: bool = False


class Planner:
    """Finds the candidates for each decision or id."""

    def __init__(self, traffic: Traffic, policy: Policy, guards: Sequence[Guard]) -> None:
        self.proposer = Proposer(traffic, policy, guards)
        self.past, self.guard_check = Past(traffic, policy), self.proposer.guard_check
        self.tightener = Tightener(self.past, self.guard_check)
        self._worked_out: set[int] = set()

    def decided(self, decision: Decision) -> list[Task]:
        finding = decision.finding
        guards = [
            each for each in self.guard_check.judgements if guard_id(BROKEN_GUARD, each.guard.name) == finding
        ]
        if guards:
            return [self._repair(judgement, decision) for judgement in guards]
        problems = [each for each in self._problems if each.finding == finding]
        # Blocks that the agents got past are the policy at work, and no part of the finding.
        stuck = [each for each in problems if each.stuck_conversations or finding.startswith(UNDECLARED)]
        if stuck:
            return [self._freeing(problem, decision) for problem in stuck]
        if absence := _ABSENCES.get(finding.partition(":")[0]):
            return [Task(finding=finding, obstacles=[absence], decision=decision, is_absent=True)]
        obstacle = "edits are drafted only for stuck conversations, undeclared tools and broken guards"
        if problems and finding.startswith(CONSTANT_ANNOTATOR):
            obstacle = "a static rule is taken only by its id, which `policy propose` prints"
        return [Task(finding=finding, obstacles=[obstacle], decision=decision)]

    def _repair(self, judgement: Judgement, decision: Decision) -> Task:
        task = Task(finding=decision.finding, guard=judgement.guard, decision=decision)
        if judgement.verdict is Verdict.HOLDS:
            return replace(task, obstacles=["the guard holds under this policy"], is_absent=True)
        if judgement.verdict is Verdict.DEPENDS:
            return replace(task, guard=None, obstacles=[f"the text does not break it: it {judgement.reason}"])
        candidates = [TaskCandidate(each.id, each.fix, each) for each in self.tightener.repairs(judgement)]
        obstacles = [] if candidates else [f"no repair could be drafted, where {judgement.reason}"]
        return replace(task, candidates=candidates, obstacles=obstacles)

    def _freeing(self, problem: Problem, decision: Decision) -> Task:
        task = Task(finding=decision.finding, problem=problem, decision=decision)
        covered = decision.baseline.meaning if decision.baseline else None
        if covered and (new := [gap for gap in map(gap_entry, sorted(problem.gaps)) if gap not in covered]):
            return replace(task, obstacles=[f"the decision did not cover {listed(new)}; decide again"])
        candidates = list(self._options(problem))
        obstacles = [str(each) for each in problem.undrafted]
        if not obstacles and not candidates:
            obstacles = [problem.advice]
        return replace(task, candidates=candidates, obstacles=obstacles)

    def named(self, name: str) -> Task:
        """`name` is an id, or so many of its first parts that only one has them."""

        def fits(id: str) -> bool:
            return id == name or id.startswith(f"{name}:")

        tasks = dict(self._tasks_fitting(name, fits))
        if name in tasks or len(tasks) == 1:
            return tasks.get(name) or next(iter(tasks.values()))
        if tasks:
            raise UsageError(f"{name} can mean {listed(tasks, 'or')}; give the whole id")
        raise UsageError(
            f"no option has the id {name!r}; `policy propose` and `policy tighten` print the ids, "
            "given the same policy and filters"
        )

    def _tasks_fitting(self, name: str, fits: Callable[[str], bool]) -> Iterator[tuple[str, Task]]:
        if name.partition(":")[0] == repairs.KIND:
            for broken in self.tightener.broken_guards:
                if fits(id := repair_id(broken)) or name == f"{repairs.KIND}:{broken.guard.name}":
                    candidates = [
                        TaskCandidate(id, each.fix, each) for each in self.tightener.repairs(broken)
                    ]
                    finding = guard_id(BROKEN_GUARD, broken.guard.name)
                    yield id, Task(finding=finding, candidates=candidates, guard=broken.guard)
            return
        for draft in self.tightener.named(fits):
            yield draft.id, Task(finding=None, candidates=[TaskCandidate(draft.id, draft.fix, draft)])
        start_of_tool = name.partition(":")[2].partition(":")[0][:60]  # a long id ends in a hash
        for problem in self._problems:
            if not problem.finding.partition(":")[2].startswith(start_of_tool):
                continue
            task = Task(finding=problem.finding, problem=problem)
            for candidate in self._options(problem):
                if fits(candidate.id):
                    yield candidate.id, replace(task, candidates=[candidate])
            for withheld in problem.undrafted:
                if fits(id := problem.id_of(withheld.fix)):
                    yield id, replace(task, obstacles=[str(withheld)])

    @cached_property
    def _problems(self) -> list[Problem]:
        return self.proposer.problems()

    def _options(self, problem: Problem) -> Iterator[TaskCandidate]:
        if id(problem) not in self._worked_out:
            self._worked_out.add(id(problem))
            self.proposer.work_out(problem)
        return (TaskCandidate(problem.id_of(option.fix), option.fix, option) for option in problem.options)
