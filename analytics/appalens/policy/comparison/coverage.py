"""Which changes of an edit its guards and tests check.

A guard that still holds, or a test that passes either way, says nothing of a flow that a change opens. So a
change that opens one, or whose direction is unknown, needs a test whose call gets less far once that change
alone is taken back. For any other change it is enough that a guard or a test is about its calls.
"""

from __future__ import annotations

from collections.abc import Sequence

from appalens.policy.checks.scripts import Step
from appalens.policy.checks.testing import StepResult
from appalens.policy.comparison.compared_tests import ComparedTest, DecidingRules
from appalens.policy.comparison.diff import DiffRow
from appalens.policy.comparison.directions import UNKNOWN
from appalens.policy.comparison.impact import GuardChange, Impact
from appalens.policy.comparison.openings import Opened
from appalens.policy.comparison.rises import without_silent_authorities
from appalens.policy.comparison.undoing import are_awaited, rules_at, undone
from appalens.policy.evaluation.evaluate import Evaluator
from appalens.policy.guards.patterns import Role
from appalens.policy.guards.verify import Verdict
from appalens.policy.model.places import Place
from appalens.policy.model.policy import PERSON

Test = tuple[Sequence[Step], Sequence[StepResult]]  # with its results under the new policy


class Coverage:
    def __init__(self, impact: Impact, guards: Sequence[GuardChange], tests: Sequence[Test]) -> None:
        self._impact, self._guards = impact, guards
        self._old = Evaluator(without_silent_authorities(impact.old, impact.new))
        self._tests = [ComparedTest(steps, results, self._old) for steps, results in tests]

    def checks(self, row: DiffRow) -> bool:
        rules = rules_at(self._impact.new, row.new_place)
        if not rules:
            return _only_permits_new_names(self._impact, row.subject) or self._checks_component(row)
        if any(rule.raw != rules[0].raw for rule in rules):
            return False  # a line with several rules does not tell which of them is checked
        changed = DecidingRules(self._old_rules_like(row), [rules[0].place])

        guards = [change for change in self._guards if self._can_judge(change, row)]
        any_test_will_do = not self.needs_a_test(row)
        if self._replaces_an_annotator(row):  # whose answers were never sure, so a guard that holds will do
            any_test_will_do = not self._flows_through(row)
        elif not any_test_will_do:
            guards = [change for change in guards if change.is_weaker]
        if any(changed.are_among(_watched_by(change, row)) for change in guards):
            return True
        if any_test_will_do and any(changed.are_among(each) for test in self._tests for each in test.watched):
            return True
        return self._is_shown(row, changed)

    def needs_a_test(self, row: DiffRow) -> bool:
        """Whether a test has to show what the change does, and not only be about its calls."""
        return row.direction == UNKNOWN or self._opens_a_flow(row)

    def _opens_a_flow(self, row: DiffRow) -> bool:
        """Whether the row may have a part in a flow that surely got less far before."""
        return any(not flow.was_possible for flow in self._flows_through(row))

    def _flows_through(self, row: DiffRow) -> list[Opened]:
        """It goes by tools, so it errs towards more."""
        flows, new = self._impact.openings.flows, self._impact.new
        rules = rules_at(new, row.new_place)
        if not rules:
            return flows
        if row.key == "effects":  # a flow does not name the calls that clear its requirements
            is_gained = row.members <= rules[0].effects
            matters = are_awaited(row.members, new) if is_gained else self._are_minded(row.members)
            return flows if matters else []

        def ends(flow: Opened) -> Sequence[str | None]:
            if row.key.startswith("requires."):
                return [flow.sink]
            return [flow.source or flow.sink] if row.key.startswith("delta.") else flow.ends

        tools = {tool for flow in flows for tool in ends(flow) if tool}
        own = {tool for tool in tools if any(rule in rules for rule in new.candidates(tool))}
        return [flow for flow in flows if not own.isdisjoint(ends(flow))]

    def _are_minded(self, effects: frozenset[str]) -> bool:
        """Whether the old policy may have stopped a call after one of them."""
        old = self._impact.old
        excluded = [rule.requires.no_prior for rule in old.rules]
        excluded += [bounds.effects for bounds in old.bounds.values()]
        return any(effects & each for each in excluded)

    def _is_shown(self, row: DiffRow, changed: DecidingRules | None = None) -> bool:
        """Whether each part of the change makes a difference to a test, which has a call of `changed`."""
        tests = [test for test in self._tests if not changed or any(map(changed.are_among, test.rules))]
        if self._opens_a_flow(row):
            # A test that passed before only shows that the change makes up for another.
            tests = [test for test in tests if not all(map(test.is_as_before, test.results))]
        parts = undone(row, self._old.policy, self._impact.new)
        return bool(parts) and all(any(test.gets_less_far_under(part) for test in tests) for part in parts)

    def _checks_component(self, row: DiffRow) -> bool:
        """For an authority, a sanitizer or a setting. A test must use it with each rule that it opens."""
        openings, name = self._impact.openings, row.subject.partition(":")[2]
        weaker = [change for change in self._guards if change.is_weaker]
        objected_to = {place for change in weaker for place in _watched_by(change, row).new}
        witnesses = [openings.witness(flow) for flow in openings.flows]
        opened = {run.call.rule.place for runs in witnesses for run in runs if run.uses(name)}
        if opened or row.direction != UNKNOWN:
            affected = opened or {runs[-1].call.rule.place for runs in witnesses if runs}
            if affected and affected <= objected_to:
                return True
        used_with = {place for test in self._tests for place in test.rules_helped_by(name)}
        return opened <= used_with | objected_to and self._is_shown(row)

    def _replaces_an_annotator(self, row: DiffRow) -> bool:
        olds, news = rules_at(self._impact.old, row.old_place), rules_at(self._impact.new, row.new_place)
        return bool(olds and olds[0].annotator and not news[0].annotator and not row.key)

    def _old_rules_like(self, row: DiffRow) -> set[Place]:
        """The row's old rule. If that stays and only loses calls, all others that say the same count too."""
        old, new = self._impact.old, self._impact.new
        was = next(iter(rules_at(old, row.old_place)), None)
        if was is None:
            return set()
        if any((rule.subject, rule.contract) == (was.subject, was.contract) for rule in new.rules):
            return {rule.place for rule in old.rules if rule.contract == was.contract}
        return {was.place}

    def _can_judge(self, change: GuardChange, row: DiffRow) -> bool:
        """A guard that does not hold clears a change only by showing that there is no new way past it."""
        if change.after.verdict is Verdict.HOLDS or change.is_weaker:
            return True
        return row.direction != UNKNOWN and not self._impact.openings.may_open(change.after.guard)


def _watched_by(change: GuardChange, row: DiffRow) -> DecidingRules:
    """The rules that the guard watches for this row. It says nothing of what its sources require."""
    roles = {Role.NEVER} if row.key.startswith("requires.") else set(Role)
    sides = (change.before, change.after)
    return DecidingRules(*({place for role, place in side.rules if role in roles} for side in sides))


def _only_permits_new_names(impact: Impact, subject: str) -> bool:
    """Whether a person may now also approve only effects and marks that the old policy does not have.

    That can waive nothing but a requirement which the same edit adds.
    """
    if not subject.startswith("authority:"):
        return False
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
