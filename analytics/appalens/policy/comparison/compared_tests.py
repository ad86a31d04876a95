"""One `.appa` test beside an edit: which rules it is about, and whether it notices a change."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from appalens.policy.checks.scripts import Step
from appalens.policy.checks.testing import REMEDIES, StepResult, run_steps
from appalens.policy.evaluation.decisions import Passage
from appalens.policy.evaluation.evaluate import Evaluator
from appalens.policy.model.places import Place
from appalens.policy.model.policy import Policy


class DecidingRules(NamedTuple):
    """Where the rules stand that may decide some calls: those of a change, of a guard or of a test's step."""

    old: Collection[Place]
    new: Collection[Place]

    def are_among(self, other: DecidingRules) -> bool:
        is_old_one_there = not self.old or any(place in other.old for place in self.old)
        return is_old_one_there and all(place in other.new for place in self.new)


@dataclass(frozen=True)
class ComparedTest:
    steps: Sequence[Step]
    results: Sequence[StepResult]  # under the new policy, up to the first that fails
    old: Evaluator

    @cached_property
    def rules(self) -> list[DecidingRules]:
        """For each step that has a result."""
        return [
            DecidingRules(_places(run_steps(self.old, [step])[0]), _places(result))
            for step, result in zip(self.steps, self.results, strict=False)
        ]

    @cached_property
    def watched(self) -> list[DecidingRules]:
        """No loosening fails `expect allow`. So a test checks its calls only up to the last step that
        expects something else, or that did not pass before the edit.
        """
        watched: list[DecidingRules] = []
        for step, result, rules in reversed(list(zip(self.steps, self.results, self.rules, strict=False))):
            can_fail = step.expect and (step.expect != "allow" or not self.is_as_before(result))
            if result.outcome != "undecided" and (watched or can_fail):
                watched.append(rules)
        return watched

    def is_as_before(self, result: StepResult) -> bool:
        """Whether the step passes under both policies."""
        return result.outcome == "passed" and result.line in self._passed_before

    def gets_less_far_under(self, policy: Policy) -> bool:
        """Whether a step goes differently there, as its call has more in its way or lacks its remedy."""
        others = run_steps(Evaluator(policy), self.steps)
        return any(map(_gets_further, self.steps, self.results, others))

    def rules_helped_by(self, component: str) -> Iterator[Place]:
        """Those of the steps that take this authority or sanitizer."""
        for step, result in zip(self.steps, self.results, strict=False):
            offers = [offer for offer in result.decision.offers if offer.kind == step.expect]
            is_taken = step.party in (None, component) and any(component in each.names for each in offers)
            if is_taken and result.outcome == "passed":
                yield from _places(result)

    @cached_property
    def _passed_before(self) -> set[int]:
        return {each.line for each in run_steps(self.old, self.steps) if each.outcome == "passed"}


def _gets_further(step: Step, result: StepResult, other: StepResult) -> bool:
    if step.expect is None or result.outcome in ("undecided", other.outcome):
        return False
    if _passage(result) == _passage(other):
        return result.outcome == "passed" and step.expect in REMEDIES
    return _passage(result) > _passage(other)


def _passage(result: StepResult) -> Passage:
    return min(branch.reach.certain for branch in result.decision.branches)


def _places(result: StepResult) -> list[Place]:
    return [rule.place for rule in result.decision.rules]
