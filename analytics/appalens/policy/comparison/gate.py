"""The gate of a pull request. It passes an edit only where guards and tests show it to be safe."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

from appalens.english import counted, listed
from appalens.policy.checks.refusals import refusals, releases_that_load
from appalens.policy.checks.scripts import Step
from appalens.policy.checks.testing import StepResult, run_without_guess
from appalens.policy.comparison.coverage import Coverage
from appalens.policy.comparison.diff import DiffRow, digest
from appalens.policy.comparison.directions import LOOSENS, TIGHTENS, meaning_of
from appalens.policy.comparison.impact import GuardChange, Impact
from appalens.policy.comparison.undoing import rules_at
from appalens.policy.config import Guard
from appalens.policy.guards.verify import verify_usable
from appalens.policy.model.policy import Policy, Refusal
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
    change: str | None = None  # the row of the diff that it is about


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
        """Each has its row's id. But a rule that takes calls from several like rules gets one for all."""
        tests = [
            ((self.before if is_lost else self.after).tests[name], results)
            for (name, is_lost), results in self._results.items()
        ]
        coverage = Coverage(self.impact, self.guards, tests)
        unchecked = [
            row
            for row in self.impact.changes
            if row.direction != TIGHTENS and row.subject not in _LIMITS and not coverage.checks(row)
        ]
        for row, *others in _grouped_with_their_like(unchecked, self.impact.old):
            verb = "loosens" if row.direction == LOOSENS else "may loosen"
            lack = "no guard or test checks it"
            if coverage.needs_a_test(row):
                lack = "no test shows what it opens"
            words = f"the edit of {row.subject} {verb} the policy, and {lack}"
            id, change = row.id, row.change
            if others:
                id = digest(id, *(each.id for each in others))
                change += f"; likewise for the calls of {counted(len(others), 'other rule')}"
            yield Objection(Fault.UNCHECKED, row.subject, words, id, change)


def _grouped_with_their_like(rows: Sequence[DiffRow], old: Policy) -> list[list[DiffRow]]:
    """Rows go together where one new rule makes the same change to old rules that said the same."""
    groups: dict[object, list[DiffRow]] = {}
    for row in rows:
        if old_rules := rules_at(old, row.old_place):
            likeness = (row.subject, row.new_place, row.key, row.members, old_rules[0].contract)
            groups.setdefault(likeness, []).append(row)
        else:
            groups.setdefault(row, []).append(row)
    return list(groups.values())


def _terms(guard: Guard) -> tuple[object, ...]:
    return guard.after, guard.also_after, guard.never, guard.unless_person, guard.trusting


def _meaning(steps: Sequence[Step]) -> list[str]:
    """A test without its comments and layout."""
    return [meaning_of([step.tool, step.arguments, step.expect, step.party]) for step in steps]
