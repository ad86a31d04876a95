"""The gate of a pull request. It passes an edit only where guards and tests show it to be safe."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

from appalens.english import listed
from appalens.policy.checks.refusals import refusals, releases_that_load
from appalens.policy.checks.scripts import Step
from appalens.policy.checks.testing import StepResult, run_steps, run_without_guess
from appalens.policy.comparison.diff import DiffRow, digest
from appalens.policy.comparison.directions import LOOSENS, TIGHTENS, UNKNOWN, meaning_of
from appalens.policy.comparison.impact import GuardChange, Impact
from appalens.policy.config import Guard
from appalens.policy.evaluation.evaluate import Evaluator
from appalens.policy.guards.patterns import Role
from appalens.policy.guards.verify import Verdict, verify_usable
from appalens.policy.model.places import Place
from appalens.policy.model.policy import PERSON, Policy, Refusal
from appalens.policy.model.releases import in_order

# A call whose external service fails is denied, so these cannot let one through.
_LIMITS = ("externals.timeout_ms", "externals.max_body_bytes", "externals.review_timeout_ms")


class Safeguards(NamedTuple):
    """What stands beside one policy file."""

    guards: Sequence[Guard] = ()
    tests: Mapping[str, Sequence[Step]] = {}  # by a name that is the same in both checkouts


class Fault(StrEnum):
    REFUSED = "refused"
    WEAKER_GUARD = "weaker_guard"
    CHANGED_GUARD = "changed_guard"
    FAILED_TEST = "failed_test"
    UNDECIDED_TEST = "undecided_test"
    CHANGED_TEST = "changed_test"
    UNCHECKED = "unchecked"


class Objection(NamedTuple):
    """One reason not to merge the edit."""

    fault: Fault
    subject: str
    words: str  # a whole clause, such as "the guard 'x' gets weaker"
    id: str  # by which a reviewer accepts it; it changes whenever what was reviewed does


class _Watched(NamedTuple):
    """The rules that may decide the calls of one guard, or of one step of a test."""

    old: Collection[Place]
    new: Collection[Place]


def on_both_versions(old: Policy, new: Policy) -> Policy:
    """An edit that changes the stated version is judged under both, so it cannot choose a lax one."""
    if not old.is_version_known and not new.is_version_known:
        return new
    return new.on(in_order([*new.releases, *releases_that_load(old)]))


@dataclass(frozen=True)
class Gate:
    impact: Impact
    before: Safeguards
    after: Safeguards
    accept: Collection[str] = ()

    @property
    def passed(self) -> bool:
        return not self.open_objections

    @property
    def open_objections(self) -> list[Objection]:
        return [each for each in self.objections if each.id not in self.accept]

    @cached_property
    def objections(self) -> list[Objection]:
        found = [*self._of_refusals(), *self._of_guards(), *self._of_tests(), *self._of_unchecked_rows()]
        return sorted(dict.fromkeys(found), key=lambda each: list(Fault).index(each.fault))

    @cached_property
    def refusals(self) -> list[Refusal]:
        """By any release that may be running the old policy, unless the edit says which runs the new one."""
        old, new = self.impact.old, self.impact.new
        return refusals(new, new.releases if new.is_version_known else releases_that_load(old))

    @cached_property
    def guards(self) -> list[GuardChange]:
        """Those of the new policy, and then those that only the old one had in that form."""
        gone = [guard for guard in self.before.guards if guard not in self.after.guards]
        usable = [each.guard for each in verify_usable(self.impact.old, gone).judgements]
        return self.impact.on_guards([*self.after.guards, *usable])

    @cached_property
    def steps(self) -> list[StepResult]:
        """Of both sets of tests, under the new policy."""
        return [step for results in self._results.values() for step in results]

    @cached_property
    def _results(self) -> dict[tuple[str, bool], list[StepResult]]:
        """By the test's name, and by whether it is the old form of a test that was changed or dropped."""
        new = self.impact.new
        found = {(name, False): run_without_guess(new, steps) for name, steps in self.after.tests.items()}
        for name in self._lost_tests:
            found[name, True] = run_without_guess(new, self.before.tests[name])
        return found

    @cached_property
    def _lost_tests(self) -> list[str]:
        """A test may move to another file, or gain further steps."""
        kept = [_meaning(steps) for steps in self.after.tests.values()]
        return [
            name
            for name, steps in self.before.tests.items()
            if not any(each[: len(steps)] == _meaning(steps) for each in kept)
        ]

    def _objection(self, fault: Fault, subject: str, words: str, *reviewed: str) -> Objection:
        """Its id stands for the whole edit, so that accepting it cannot pass a wider one later."""
        edit = sorted(row.id for row in self.impact.changes)
        return Objection(fault, subject, words, digest(fault, subject, *reviewed, *edit))

    def _of_refusals(self) -> Iterator[Objection]:
        for subject, reason, _ in self.refusals:
            words = f"APPA will not load the new policy, as {subject} {reason}"
            yield self._objection(Fault.REFUSED, subject, words, reason)

    def _of_guards(self) -> Iterator[Objection]:
        now = {guard.name: guard for guard in self.after.guards}
        weaker = {change.after.guard: change for change in self.guards if change.is_weaker}
        for guard in self.after.guards:
            if change := weaker.get(guard):
                words = f"the guard {guard.name!r} gets weaker"
                if not change.has_fallen:
                    words = f"there is a new way past the guard {guard.name!r}"
                yield self._objection(Fault.WEAKER_GUARD, guard.name, words, repr(_terms(guard)))
        for guard in self.before.guards:
            if guard not in self.after.guards:
                words = f"the guard {guard.name!r} is {'changed' if guard.name in now else 'dropped'}"
                if guard in weaker:
                    words += ", and would have got weaker as it stood"
                reviewed = (repr(_terms(each)) for each in (guard, now.get(guard.name)) if each)
                yield self._objection(Fault.CHANGED_GUARD, guard.name, words, *reviewed)

    def _of_tests(self) -> Iterator[Objection]:
        for name, steps in self.after.tests.items():
            results, meaning = self._results[name, False], _meaning(steps)
            under_old = run_without_guess(self.impact.old, steps)
            decided = {step.line for step in under_old if step.outcome != "undecided"}
            if failed := [step for step in results if step.outcome == "failed"]:
                words = f"the test {name} fails at line {failed[0].line}"
                yield self._objection(Fault.FAILED_TEST, name, words, *meaning)
            elif lost := [str(s.line) for s in results if s.outcome == "undecided" and s.line in decided]:
                words = f"the test {name} is no longer decided at line {listed(lost)}"
                yield self._objection(Fault.UNDECIDED_TEST, name, words, *meaning)
        for name in self._lost_tests:
            words = f"the test {name} is {'changed' if name in self.after.tests else 'dropped'}"
            if failed := [step for step in self._results[name, True] if step.outcome == "failed"]:
                words += f", and as it stood it fails at line {failed[0].line}"
            reviewed = [*_meaning(self.before.tests[name]), "", *_meaning(self.after.tests.get(name, ()))]
            yield self._objection(Fault.CHANGED_TEST, name, words, *reviewed)

    def _of_unchecked_rows(self) -> Iterator[Objection]:
        """These have the id of their row in `policy diff`."""
        for row in self.impact.changes:
            if row.direction != TIGHTENS and row.subject not in _LIMITS and not self._is_checked(row):
                verb = "loosens" if row.direction == LOOSENS else "may loosen"
                words = f"the edit of {row.subject} {verb} the policy, and no guard or test checks it"
                yield Objection(Fault.UNCHECKED, row.subject, words, row.id)

    def _is_checked(self, row: DiffRow) -> bool:
        """Whether a guard or a decided test bears on the calls that the row is about."""
        new = self.impact.new
        was = next((rule for rule in self.impact.old.rules if str(rule.place) == row.old_place), None)
        on_its_line = [rule for rule in new.rules if str(rule.place) == row.new_place]
        if on_its_line:
            now = on_its_line[0]
            if any(rule.raw != now.raw for rule in on_its_line):
                return False  # a line with several rules does not tell which of them is checked
            # A guard says nothing of what its sources require.
            roles = {Role.NEVER} if row.key.startswith("requires.") else set(Role)
            return any(
                now.place in each.new and (was is None or was.place in each.old)
                for each in self._watched(row, roles)
            )
        if row.subject.startswith("authority:") and _only_permits_new_names(self.impact, row.subject):
            return True
        # The row is about an authority, a sanitizer or a setting. It counts by the tools that it opens.
        openings, name = self.impact.openings, row.subject.partition(":")[2]
        tools = {run.call.tool for flow in openings.flows for run in openings.witness(flow) if run.uses(name)}
        if not tools and row.direction == UNKNOWN:
            return False  # a check of what the rest of the edit opens says nothing of this row
        tools = tools or {flow.sink for flow in openings.flows}
        places = {place for each in self._watched(row, set(Role)) for place in each.new}
        return bool(places) and all(any(rule.place in places for rule in new.candidates(t)) for t in tools)

    def _watched(self, row: DiffRow, roles: Collection[Role]) -> Iterator[_Watched]:
        yield from self._watched_by_tests
        for change in self.guards:
            if self._can_judge(change, row):
                old, new = (
                    {place for role, place in side.rules if role in roles}
                    for side in (change.before, change.after)
                )
                yield _Watched(old, new)

    def _can_judge(self, change: GuardChange, row: DiffRow) -> bool:
        """A guard that does not hold clears a change only by showing that there is no new way past it."""
        if change.after.verdict is Verdict.HOLDS or change.is_weaker:
            return True
        return row.direction != UNKNOWN and not self.impact.openings.may_open(change.after.guard)

    @cached_property
    def _watched_by_tests(self) -> list[_Watched]:
        """No loosening fails `expect allow`. So a test checks its calls only up to the last step that
        expects something else, or that shows what the edit changes.
        """
        old, found = Evaluator(self.impact.old), []
        for (name, is_lost), results in self._results.items():
            steps = (self.before if is_lost else self.after).tests[name]
            passed_before = {each.line for each in run_steps(old, steps) if each.outcome == "passed"}
            is_watched = False
            for step, result in reversed(list(zip(steps, results, strict=False))):
                if result.outcome == "undecided":
                    continue
                is_as_before = result.outcome == "passed" and result.line in passed_before
                if step.expect and (step.expect != "allow" or not is_as_before):
                    is_watched = True
                if is_watched:
                    found.append(_Watched(run_steps(old, [step])[0].places, result.places))
        return found


def _only_permits_new_names(impact: Impact, subject: str) -> bool:
    """Whether a person may now also approve only effects and marks that the old policy does not have.

    That can waive nothing but a requirement which the same edit adds.
    """
    old, new, name = impact.old, impact.new, subject.removeprefix("authority:")
    was, now = old.authorities.get(name), new.authorities.get(name)
    if now is None or now.builtin != PERSON or (was and was.builtin != PERSON):
        return False
    old_text = "".join(repr(file.data) for file in old.files)
    permits = dict(now.raw.get("permits", {}))
    for key in ("effects_containing", "attention"):
        permits[key] = [each for each in permits.get(key, ()) if each == "*" or repr(each) in old_text]
    permits = {key: value for key, value in permits.items() if value}
    return {**now.raw, "permits": permits} == was.raw if was else not permits


def _terms(guard: Guard) -> tuple[object, ...]:
    return guard.after, guard.also_after, guard.never, guard.unless_person, guard.trusting


def _meaning(steps: Sequence[Step]) -> list[str]:
    """A test without its comments and layout."""
    return [meaning_of([step.tool, step.arguments, step.expect, step.party]) for step in steps]
