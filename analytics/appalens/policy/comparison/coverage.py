"""Which changes of an edit its guards and tests check.

A guard that still holds, or a test that passed before the edit too, says nothing of a flow that the edit
opens. So a change that opens one, or whose direction is unknown, needs a test in which a call gets further
through that very change. For any other change it is enough that a guard or a test is about its calls.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from appalens.policy.checks.scripts import Step
from appalens.policy.checks.testing import StepResult
from appalens.policy.comparison.diff import DiffRow
from appalens.policy.comparison.directions import UNKNOWN
from appalens.policy.comparison.gains import ComparedStep, compared, gains_of
from appalens.policy.comparison.impact import GuardChange, Impact
from appalens.policy.comparison.openings import Opened
from appalens.policy.comparison.rises import without_silent_authorities
from appalens.policy.evaluation.evaluate import Evaluator
from appalens.policy.guards.patterns import Role
from appalens.policy.guards.verify import Verdict
from appalens.policy.model.places import Place
from appalens.policy.model.policy import PERSON, Rule

Test = tuple[Sequence[Step], Sequence[StepResult]]  # with its results under the new policy

_KEYS_OF_A_SOURCE = ("delta.trust", "delta.audience", "effects")


class _Rules(NamedTuple):
    """Where the rules stand that may decide some calls: those of a change, of a guard or of a test's step."""

    old: Collection[Place]
    new: Collection[Place]

    @classmethod
    def of(cls, step: ComparedStep) -> _Rules:
        return cls(*({rule.place for rule in side.decision.rules} for side in (step.old, step.new)))

    def are_among(self, other: _Rules) -> bool:
        is_old_one_there = not self.old or any(place in other.old for place in self.old)
        return is_old_one_there and all(place in other.new for place in self.new)


class Coverage:
    def __init__(self, impact: Impact, guards: Sequence[GuardChange], tests: Sequence[Test]) -> None:
        self._impact, self._guards = impact, guards
        old = Evaluator(without_silent_authorities(impact.old, impact.new))
        self._tests = [compared(old, steps, results) for steps, results in tests]
        self._gains = [gain for test in self._tests for gain in gains_of(test)]

    def checks(self, row: DiffRow) -> bool:
        rules = self._new_rules(row)
        if not rules:
            return _only_permits_new_names(self._impact, row.subject) or self._checks_component(row)
        if any(rule.raw != rules[0].raw for rule in rules):
            return False  # a line with several rules does not tell which of them is checked
        changed = _Rules(self._old_rules_like(row), [rules[0].place])
        if all(self._is_shown(changed, key) for key in self._keys(row, rules[0])):
            return True

        guards = [change for change in self._guards if self._can_judge(change, row)]
        tested = list(self._watched_by_tests())
        if self._replaces_an_annotator(row):  # the old policy has no sure answer that a test could pin
            tested = [] if self._flows_through(row) else tested
        elif row.direction == UNKNOWN or self.opens_a_flow(row):
            guards, tested = [change for change in guards if change.is_weaker], []
        return any(map(changed.are_among, [*(_rules_of(change, row) for change in guards), *tested]))

    def opens_a_flow(self, row: DiffRow) -> bool:
        """Whether the row may have a part in a flow that surely got less far before."""
        return any(not flow.was_possible for flow in self._flows_through(row))

    def _flows_through(self, row: DiffRow) -> list[Opened]:
        """It goes by tools, so it errs towards more."""
        flows, new = self._impact.openings.flows, self._impact.new
        rules, was = self._new_rules(row), self._old_rule(row)
        if not rules:
            return flows
        if (
            row.key == "effects"
            and was
            and was.effects <= rules[0].effects
            and not self._is_awaited(rules[0])
        ):
            return []
        places = {rule.place for rule in rules}

        def ends(flow: Opened) -> Sequence[str | None]:
            if row.key.startswith("requires."):
                return [flow.sink]
            return [flow.source] if row.key in _KEYS_OF_A_SOURCE else flow.ends

        tools = {tool for flow in flows for tool in ends(flow) if tool}
        own = {tool for tool in tools if any(rule.place in places for rule in new.candidates(tool))}
        return [flow for flow in flows if not own.isdisjoint(ends(flow))]

    def _keys(self, row: DiffRow, rule: Rule) -> list[str]:
        """A row about a whole rule also stands for its effects, where another rule waits for one."""
        return [row.key, "effects"] if not row.key and self._is_awaited(rule) else [row.key]

    def _is_awaited(self, rule: Rule) -> bool:
        return any(rule.effects & other.requires.prior for other in self._impact.new.rules)

    def _is_shown(self, changed: _Rules, key: str) -> bool:
        """Whether a test's call gets further through this key of these rules."""
        if key in _KEYS_OF_A_SOURCE:
            steps = [step for gain in self._gains if gain.is_due_to_earlier(key) for step in gain.earlier]
        else:
            steps = [gain.last for gain in self._gains if gain.stopped_by(key)]
        return any(changed.are_among(_Rules.of(step)) for step in steps)

    def _checks_component(self, row: DiffRow) -> bool:
        """For an authority, a sanitizer or a setting. A test must use it with each rule that it opens."""
        openings, name = self._impact.openings, row.subject.partition(":")[2]
        weaker = [change for change in self._guards if change.is_weaker]
        objected_to = {place for change in weaker for place in _rules_of(change, row).new}
        witnesses = [run for flow in openings.flows for run in openings.witness(flow)]
        if opened := {run.call.rule.place for run in witnesses if run.uses(name)}:
            shown = [step for gain in self._gains for step in gain.helped if name in step.remedies]
        elif row.direction == UNKNOWN:
            return False
        elif openings.flows:  # no call takes it by name, so any of them may be its doing
            opened = {run.call.rule.place for flow in openings.flows for run in openings.witness(flow)[-1:]}
            shown = [gain.last for gain in self._gains]
        else:
            passing = [step for test in self._tests for step in test if step.new.outcome == "passed"]
            return any(name in step.remedies for step in passing)
        return bool(opened) and opened <= objected_to.union(*(_Rules.of(step).new for step in shown))

    def _new_rules(self, row: DiffRow) -> list[Rule]:
        return [rule for rule in self._impact.new.rules if str(rule.place) == row.new_place]

    def _old_rule(self, row: DiffRow) -> Rule | None:
        return next((rule for rule in self._impact.old.rules if str(rule.place) == row.old_place), None)

    def _replaces_an_annotator(self, row: DiffRow) -> bool:
        was, [now, *_] = self._old_rule(row), self._new_rules(row)
        return bool(was and was.annotator and not now.annotator and not row.key)

    def _old_rules_like(self, row: DiffRow) -> set[Place]:
        """The row's old rule. If that stays and only loses calls, all others that say the same count too."""
        old, new, was = self._impact.old, self._impact.new, self._old_rule(row)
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

    def _watched_by_tests(self) -> Iterator[_Rules]:
        """No loosening fails `expect allow`. So a test checks its calls only up to the last step that
        expects something else, or that did not pass before the edit.
        """
        for test in self._tests:
            is_watched = False
            for each in reversed([step for step in test if step.new.outcome != "undecided"]):
                expect = each.step.expect
                if expect and (expect != "allow" or each.old.outcome != each.new.outcome):
                    is_watched = True
                if is_watched:
                    yield _Rules.of(each)


def _rules_of(change: GuardChange, row: DiffRow) -> _Rules:
    """Those that the guard watches for this row. It says nothing of what its sources require."""
    roles = {Role.NEVER} if row.key.startswith("requires.") else set(Role)
    sides = (change.before, change.after)
    return _Rules(*({place for role, place in side.rules if role in roles} for side in sides))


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
