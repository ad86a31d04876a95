"""Turns decisions, or the drafts that a person names, into one edit that is safe as a whole."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from appalens.english import listed
from appalens.errors import UsageError
from appalens.policy.checks.scripts import parse_script
from appalens.policy.comparison.gate import Gate, Safeguards
from appalens.policy.comparison.impact import compare
from appalens.policy.config import FILE_NAME, Decision
from appalens.policy.drafts.choosing import PassedOver, choose, options_for
from appalens.policy.drafts.draft import Need
from appalens.policy.drafts.draft_tests import tests_of
from appalens.policy.drafts.kinds import KINDS
from appalens.policy.drafts.option import Option
from appalens.policy.drafts.workbench import Workbench
from appalens.policy.finding_ids import gap_entry
from appalens.policy.model.policy import Names

_NOTHING_SAFE = "No draft is safe to take unasked."


class Status(StrEnum):
    FIXED = "fixed"
    NOT_FIXED = "not_fixed"
    ABSENT = "absent"  # the finding does not show under this policy


class Task(NamedTuple):
    """One need that is to be met, for a finding or because a draft was named."""

    finding: str | None
    need: Need | None
    decision: Decision | None = None
    taken_id: str | None = None
    obstacle: str | None = None  # why nothing is tried


@dataclass(frozen=True)
class Outcome:
    task: Task
    status: Status
    option: Option | None = None  # None where it is not fixed, or the other edits fix it
    passed_over: Sequence[PassedOver] = ()

    @property
    def why_not(self) -> str | None:
        """If it is not fixed: what there is to say beside `passed_over`."""
        need = self.task.need
        if self.status is Status.FIXED:
            return None
        if self.task.obstacle or (self.task.taken_id and self.passed_over) or need is None:
            return self.task.obstacle
        return (need.refusals or _NOTHING_SAFE) if self.passed_over else need.advice


class Combined(NamedTuple):
    outcomes: list[Outcome]
    last: Option | None  # whose policy has all the edits; None if there is none
    tests: dict[str, str]  # the text of each file
    gate: Gate  # on the patch with these tests

    @property
    def was_refused(self) -> bool:
        """Whether a draft that was named could not be taken, or else nothing that was to be fixed."""
        unfixed = [each.task for each in self.outcomes if each.status is Status.NOT_FIXED]
        return any(task.taken_id or not self.last for task in unfixed)


def for_finding(bench: Workbench, finding: str, decision: Decision | None = None) -> list[Task]:
    family = finding.partition(":")[0]
    sorts = [sort for sort in KINDS if family in sort.absences]
    if not sorts:
        families = listed(family for sort in KINDS for family in sort.absences)
        return [Task(finding, None, decision, obstacle=f"edits are drafted only for {families}")]
    needs = [need for sort in sorts for need in bench.needs(sort) if need.is_part_of(finding)]
    tasks = [
        Task(finding, need, decision, obstacle=need.outside_of(decision) if decision else None)
        for need in needs
    ]
    return tasks or [Task(finding, None, decision, obstacle=sorts[0].absences[family])]


def is_drafted_for(finding: str) -> bool:
    return any(finding.partition(":")[0] in sort.absences for sort in KINDS)


def best_for(bench: Workbench, findings: Sequence[str], accepted: Names = frozenset()) -> list[Outcome]:
    """What `policy change` would do if just these findings were decided as fix. The review shows it.

    `accepted` is what an earlier decision covers. Blocks that have no other reason are left as they are.
    """

    def is_accepted(need: Need | None) -> bool:
        return bool(need and need.gaps and accepted.issuperset(map(gap_entry, need.gaps)))

    tasks = [task for finding in findings for task in for_finding(bench, finding)]
    return _settled(bench, [task for task in tasks if not is_accepted(task.need)])


def named(bench: Workbench, name: str) -> Task:
    """`name` is an id, or so many of its first parts that only one has them."""
    name = name.replace(" ", "-") if name.startswith("repair_guard:") else name
    sorts = [sort for sort, kinds in KINDS.items() if any(name.startswith(kind.__name__) for kind in kinds)]
    found: dict[str, list[Option]] = {}
    for need in (need for sort in sorts for need in bench.needs(sort)):
        if need.id == name:
            return Task(need.finding, need, taken_id=name)
        if need.id is None or name.startswith(f"{need.id}:"):
            for option in options_for(need, name=name):
                found.setdefault(option.draft.id, []).append(option)
    fitting = [name] if name in found else [each for each in found if each.startswith(f"{name}:")]
    if len(fitting) > 1:
        raise UsageError(f"{name} can mean {listed(fitting, 'or')}; give the whole id")
    if not fitting and name.startswith("repair_guard:"):
        raise UsageError(f"{name!r} is no repair of a guard that fails; check that {FILE_NAME} has the guard")
    if not fitting:
        raise UsageError(
            f"no option has the id {name!r}; `policy propose` and `policy tighten` print the ids, "
            "given the same policy and filters"
        )
    first, *others = found[fitting[0]]  # one draft can be for several needs
    useful = (each for each in (first, *others) if others and not (each.fault or each.need.shortfall(each)))
    need = next(useful, first).need
    return Task(need.finding, need, taken_id=fitting[0])


def combine(bench: Workbench, tasks: Sequence[Task]) -> Combined:
    """Each draft is made on top of those that were taken before it, and judged together with them."""
    outcomes = _settled(bench, tasks)
    taken = [each.option for each in outcomes if each.option]
    last = taken[-1] if taken else None
    scripts = tests_of(bench.policy, last.policy, bench.tools, [each.need for each in taken]) if last else []
    tests = {f"tests/{number:02}-{each.stem}.appa": each.text for number, each in enumerate(scripts, 1)}
    all_tests = {**bench.tests, **{name: parse_script(name, text) for name, text in tests.items()}}
    impact = last.impact if last else compare(bench.policy, bench.policy)
    gate = Gate(impact, Safeguards(bench.guards, bench.tests), Safeguards(bench.guards, all_tests))
    return Combined(outcomes, last, tests, gate)


def _settled(bench: Workbench, tasks: Sequence[Task]) -> list[Outcome]:
    """A repair need not keep a guard that is repaired later. If that goes wrong, each must after all."""

    def order(task: Task) -> tuple[int, int]:
        if task.need is None:
            return len(KINDS), 0
        sort = type(task.need)
        return list(KINDS).index(sort), bench.needs(sort).index(task.need) if task.need.guard else 0

    tasks = sorted(tasks, key=order)
    guards = [task.need.guard for task in tasks if task.need and task.need.guard]
    bench.about_to_repair = set(guards)
    outcomes = list(_in_turn(bench, tasks))
    last = next((each.option for each in reversed(outcomes) if each.option), None)
    if last and guards[1:] and any(each.is_weaker for each in last.impact.on_guards(guards)):
        outcomes = list(_in_turn(bench, tasks))
    return outcomes


def _in_turn(bench: Workbench, tasks: Sequence[Task]) -> Iterator[Outcome]:
    last = None
    for task in tasks:
        bench.about_to_repair.discard(task.need and task.need.guard)
        outcome = _outcome(task, last)
        last = outcome.option or last
        yield outcome


def _outcome(task: Task, base: Option | None) -> Outcome:
    need, name = task.need, task.taken_id
    if need is None:
        return Outcome(task, Status.ABSENT if is_drafted_for(str(task.finding)) else Status.NOT_FIXED)
    if task.obstacle:
        return Outcome(task, Status.NOT_FIXED)
    if base and name in (None, need.id) and need.is_met_by(base):
        return Outcome(task, Status.FIXED)

    reason = f"For {task.decision.finding}. {task.decision.reason}" if task.decision else None
    if name in (None, need.id):
        option, passed_over = choose(need, base, reason, may_be_drastic=name is not None)
        return Outcome(task, Status.FIXED if option else Status.NOT_FIXED, option, passed_over)
    options = options_for(need, base, reason, name=name)
    option = next((each for each in options if each.draft.id == name), None)
    if option is None:
        return Outcome(task._replace(obstacle="the other edits leave it nothing to change"), Status.NOT_FIXED)
    if option.objection:
        return Outcome(task, Status.NOT_FIXED, passed_over=[PassedOver(option.draft, option.objection)])
    return Outcome(task, Status.FIXED, option)
