"""Which changes of an edit its guards and tests check.

A guard that still holds, or a test that passed before the edit too, says nothing of a flow that the edit
opens. So a change that opens one needs a test that shows a difference. For any other change it is enough that
a guard or a test is about its calls.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from appalens.policy.checks.scripts import Step
from appalens.policy.checks.testing import StepResult, run_steps
from appalens.policy.comparison.diff import DiffRow
from appalens.policy.comparison.directions import UNKNOWN
from appalens.policy.comparison.impact import GuardChange, Impact
from appalens.policy.comparison.openings import Opened
from appalens.policy.comparison.rises import without_silent_authorities
from appalens.policy.evaluation.evaluate import Evaluator
from appalens.policy.guards.patterns import Role
from appalens.policy.guards.verify import Verdict
from appalens.policy.model.places import Place
from appalens.policy.model.policy import PERSON, Rule

Test = tuple[Sequence[Step], Sequence[StepResult]]  # with its results under the new policy


class _Watched(NamedTuple):
    """The rules that may decide the calls of one guard, or of one step of a test."""

    old: Collection[Place]
    new: Collection[Place]
    shows_a_change: bool  # the guard gets weaker, or the test goes differently from this step on


class Coverage:
    def __init__(self, impact: Impact, guards: Sequence[GuardChange], tests: Sequence[Test]) -> None:
        self._impact, self._guards, self._tests = impact, guards, tests

    def checks(self, row: DiffRow) -> bool:
        if _only_permits_new_names(self._impact, row.subject):
            return True
        watched = list(self._watched(row))
        if self.opens_a_flow(row):
            watched = [each for each in watched if each.shows_a_change]
        new = self._impact.new
        if rules := self._new_rules(row):
            if any(rule.raw != rules[0].raw for rule in rules):
                return False  # a line with several rules does not tell which of them is checked
            olds = self._old_rules_like(row)
            return any(
                rules[0].place in each.new and (not olds or not olds.isdisjoint(each.old)) for each in watched
            )
        # The row is about an authority, a sanitizer or a setting. It counts by the tools that it opens.
        openings, name = self._impact.openings, row.subject.partition(":")[2]
        tools = {run.call.tool for flow in openings.flows for run in openings.witness(flow) if run.uses(name)}
        if not tools and row.direction != UNKNOWN:
            tools = {flow.sink for flow in openings.flows}
        places = {place for each in watched for place in each.new}
        return bool(tools) and all(any(rule.place in places for rule in new.candidates(t)) for t in tools)

    def opens_a_flow(self, row: DiffRow) -> bool:
        """Whether the row may have a part in a flow that surely got less far before. It goes by tools."""
        flows = [flow for flow in self._impact.openings.flows if not flow.was_possible]
        rules = self._new_rules(row)
        if not rules:
            return bool(flows)
        if row.direction == UNKNOWN:  # such as an annotator that comes or goes, which no test can decide
            return False

        def ends(flow: Opened) -> list[str | None]:
            if row.key.startswith("requires."):
                return [flow.sink]
            return [flow.source] if row.key.startswith(("delta.", "effects")) else [flow.source, flow.sink]

        tools = {tool for flow in flows for tool in ends(flow) if tool}
        return any(
            rule.place == rules[0].place for tool in tools for rule in self._impact.new.candidates(tool)
        )

    def _new_rules(self, row: DiffRow) -> list[Rule]:
        return [rule for rule in self._impact.new.rules if str(rule.place) == row.new_place]

    def _old_rules_like(self, row: DiffRow) -> set[Place]:
        """The row's old rule. If that stays and only loses calls, all others that say the same count too."""
        old, new = self._impact.old, self._impact.new
        was = next((rule for rule in old.rules if str(rule.place) == row.old_place), None)
        if was is None:
            return set()
        if any((rule.subject, rule.contract) == (was.subject, was.contract) for rule in new.rules):
            return {rule.place for rule in old.rules if rule.contract == was.contract}
        return {was.place}

    def _watched(self, row: DiffRow) -> Iterator[_Watched]:
        yield from self._watched_by_tests
        # A guard says nothing of what its sources require.
        roles = {Role.NEVER} if row.key.startswith("requires.") else set(Role)
        for change in self._guards:
            if self._can_judge(change, row):
                old, new = (
                    {place for role, place in side.rules if role in roles}
                    for side in (change.before, change.after)
                )
                yield _Watched(old, new, shows_a_change=change.is_weaker)

    def _can_judge(self, change: GuardChange, row: DiffRow) -> bool:
        """A guard that does not hold clears a change only by showing that there is no new way past it."""
        if change.after.verdict is Verdict.HOLDS or change.is_weaker:
            return True
        return row.direction != UNKNOWN and not self._impact.openings.may_open(change.after.guard)

    @cached_property
    def _watched_by_tests(self) -> list[_Watched]:
        """No loosening fails `expect allow`. So a test checks its calls only up to the last step that
        expects something else, or that shows what the edit changes.
        """
        old, found = Evaluator(without_silent_authorities(self._impact.old, self._impact.new)), []
        for steps, results in self._tests:
            passed_before = {each.line for each in run_steps(old, steps) if each.outcome == "passed"}
            is_watched = shows_a_change = False
            for step, result in reversed(list(zip(steps, results, strict=False))):
                if result.outcome == "undecided":
                    continue
                is_as_before = result.outcome == "passed" and result.line in passed_before
                if step.expect and not is_as_before:
                    shows_a_change = True
                if shows_a_change or step.expect not in (None, "allow"):
                    is_watched = True
                if is_watched:
                    found.append(_Watched(run_steps(old, [step])[0].places, result.places, shows_a_change))
        return found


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
