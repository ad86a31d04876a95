"""Turns decisions, or the options that a person names, into one edit that is safe as a whole."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import NamedTuple

from appalens.errors import InputError
from appalens.policy.calls import Call
from appalens.policy.checks.refusals import refusals
from appalens.policy.checks.testing import StepResult
from appalens.policy.comparison.impact import GAINS, Reevaluation, compare, effect_of
from appalens.policy.comparison.reevaluation import Reevaluated
from appalens.policy.config import Guard
from appalens.policy.drafts.applying import Fix, edited_policy
from appalens.policy.drafts.draft_tests import Drafter, Script
from appalens.policy.drafts.guard_check import GuardCheck
from appalens.policy.drafts.options import CONSTANT, Option, Problem, Withheld
from appalens.policy.drafts.static_rules import is_spared
from appalens.policy.drafts.tasks import Planner, Task, TaskCandidate
from appalens.policy.drafts.tighten import Tightening
from appalens.policy.evaluation.evaluate import Evaluator
from appalens.policy.evaluation.recorded import RecordEvaluator
from appalens.policy.guards.verify import Verdict
from appalens.policy.model.policy import Policy
from appalens.policy.walking.past import Past
from appalens.policy.walking.traffic import NOTHING
from appalens.policy.wording import listed

RunTests = Callable[[Policy], Sequence[StepResult]]


class Status(StrEnum):
    FIXED = "fixed"
    NOT_FIXED = "not_fixed"
    ABSENT = "absent"  # the finding does not show under this policy


@dataclass(frozen=True)
class Outcome:
    task: Task
    status: Status
    taken: TaskCandidate | None = None  # None where the other edits fix it
    obstacles: Sequence[str] = ()  # why each better candidate was passed over


class Combination:
    """The fixes that were taken so far. Each new one is judged together with them."""

    def __init__(self, past: Past, guard_check: GuardCheck, run_tests: RunTests) -> None:
        self.past, self.guard_check, self.run_tests = past, guard_check, run_tests
        self.fixes: list[Fix] = []
        self.policy = past.old.policy
        self._reevaluation = Reevaluation(past, self.policy)
        self._failures = self._failed_steps(self.policy)

    def settle(self, task: Task) -> Outcome:
        """Take the first candidate that does the job and that nothing speaks against."""
        if task.is_absent:
            return Outcome(task, Status.ABSENT, obstacles=task.obstacles)
        if task.decision and self.fixes and self._is_done(task):
            return Outcome(task, Status.FIXED)
        obstacles = []
        for candidate in task.candidates:
            try:
                self._add(replace(candidate.fix, reason=_reason(task, candidate)), task)
            except InputError as error:
                obstacles.append(str(Withheld(candidate.fix, str(error))))
            else:
                return Outcome(task, Status.FIXED, candidate, obstacles)
        return Outcome(task, Status.NOT_FIXED, obstacles=[*obstacles, *task.obstacles])

    def helped(self, problem: Problem, reevaluation: Reevaluation | None = None) -> int:
        """The conversations in which a call of the problem now runs, may run, has a remedy or is spared."""
        reevaluation = reevaluation or self._reevaluation
        candidate = RecordEvaluator(reevaluation.candidate)

        def keys(call: Call, verdict: Reevaluated) -> list[str]:
            if problem.gaps == CONSTANT:
                return ["all"] if problem.has(call) and is_spared(candidate, call) else []
            return ["all"] if problem.has(call) and effect_of(call, verdict) in GAINS else []

        found = self.past.traffic.count(keys, reevaluation.verdicts)
        return found.get("all", NOTHING).conversations

    def _is_done(self, task: Task) -> bool:
        if task.problem:
            return self.helped(task.problem) == task.problem.count.conversations
        return task.guard is not None and _verdict(self.guard_check, task.guard) is Verdict.HOLDS

    def _add(self, fix: Fix, task: Task) -> None:
        """Raises `InputError` with what speaks against the fix."""
        original = self.past.old.policy
        policy = edited_policy(original, [*self.fixes, fix])
        if reasons := _reasons_to_refuse(policy) - _reasons_to_refuse(original):
            raise InputError(f"APPA would not load the policy, as {min(reasons)}")
        if objection := self.guard_check.objection(compare(self.policy, policy)):
            raise InputError(objection)
        failures = self._failed_steps(policy)
        if new_failures := [place for place in failures if place not in self._failures]:
            raise InputError(f"it would fail the test at {listed(new_failures, most=2)}")
        guard_check, reevaluation = (
            GuardCheck(policy, self.guard_check.guards),
            Reevaluation(self.past, policy),
        )
        if task.guard and _verdict(guard_check, task.guard) is Verdict.BROKEN:
            raise InputError("together with the other edits it leaves the guard broken")
        if task.problem and not self.helped(task.problem, reevaluation):
            raise InputError("together with the other edits it frees nothing")
        self.fixes.append(fix)
        self.policy, self.guard_check, self._reevaluation, self._failures = (
            policy,
            guard_check,
            reevaluation,
            failures,
        )

    def _failed_steps(self, policy: Policy) -> list[str]:
        return [f"{step.file}:{step.line}" for step in self.run_tests(policy) if step.outcome == "failed"]


def _reasons_to_refuse(policy: Policy) -> set[str]:
    return {f"{each.subject} {each.reason}" for each in refusals(policy)}


def _verdict(guard_check: GuardCheck, guard: Guard) -> Verdict:
    return next(each.verdict for each in guard_check.judgements if each.guard == guard)


def _reason(task: Task, candidate: TaskCandidate) -> str:
    if task.decision:
        return f"For {task.decision.finding}: {task.decision.reason}"
    if isinstance(candidate.draft, Option):
        return f"Taken as {candidate.id}: {candidate.draft.evidence}"
    return f"Taken as {candidate.id}, to close {listed(candidate.draft.closes, most=2)}."


class Combined(NamedTuple):
    combination: Combination
    outcomes: list[Outcome]
    tests: list[Script]

    @property
    def was_refused(self) -> bool:
        """Whether an option that was named could not be taken, or else nothing that was to be fixed."""
        unfixed = [each.task for each in self.outcomes if each.status is Status.NOT_FIXED]
        return any(task.decision is None or not self.combination.fixes for task in unfixed)


def combine(planner: Planner, tasks: Sequence[Task], run_tests: RunTests) -> Combined:
    """Tightenings go first, so that a guard which they repair is kept by the loosenings."""
    combination = Combination(planner.past, planner.guard_check, run_tests)
    ordered = sorted(tasks, key=lambda task: task.problem is not None)
    outcomes = [combination.settle(task) for task in ordered]
    taken = [outcome.taken.draft for outcome in outcomes if outcome.taken]
    return Combined(combination, outcomes, tests_of(planner.past, combination.policy, taken))


def tests_of(past: Past, policy: Policy, drafts: Sequence[Option | Tightening]) -> list[Script]:
    """Tests that all hold under `policy`, which has all these drafts: what they change, then what stays."""
    drafter = Drafter(past.old, Evaluator(policy), past.traffic.tools)
    scripts: list[Script | None] = []
    for draft in drafts:
        if isinstance(draft, Option):
            scripts.append(drafter.wanted_again(draft.tests[0]))
        else:
            scripts += drafter.of_tightening(draft.flows)
    focus = [call.tool for script in scripts if script for call in script.calls]
    distinct: dict[str, Script] = {}
    for script in filter(None, [*scripts, *(drafter.forbidden(focus) if drafts else ())]):
        distinct.setdefault(script.steps, script)
    return list(distinct.values())
