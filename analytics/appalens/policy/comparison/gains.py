"""What a test shows of an edit: the steps whose call gets further under the new policy, and why."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from appalens.policy.checks.scripts import Step
from appalens.policy.checks.testing import StepResult, run_every_step
from appalens.policy.evaluation.decisions import CallDecision, Passage
from appalens.policy.evaluation.evaluate import Evaluator
from appalens.policy.model.policy import Rule

# The gap that a call has when it does not meet each key of its rule.
GAP_OF_REQUIREMENT = {
    "requires.trust": "trust_floor",
    "requires.audience.contains": "includes",
    "requires.audience.within": "cap",
    "requires.effects.contains": "prior",
    "requires.effects.excludes": "no_prior",
    "requires.attention": "attention",
}


class ComparedStep(NamedTuple):
    """One step of a test, under both policies."""

    step: Step
    old: StepResult
    new: StepResult

    @property
    def remedies(self) -> set[str]:
        """The authorities or sanitizers that the step takes under the new policy."""
        taken = [offer for offer in self.new.decision.offers if offer.kind == self.step.expect]
        return {name for offer in taken for name in offer.names if self.step.party in (None, name)}

    @property
    def gets_further(self) -> bool:
        """Whether the edit turns the step's outcome, and leaves less in its call's way."""
        if self.step.expect is None or self.new.outcome in ("undecided", self.old.outcome):
            return False
        return _passage(self.new.decision) > _passage(self.old.decision)


class Gain(NamedTuple):
    """A step that gets further, with the steps that lead to it."""

    earlier: Sequence[ComparedStep]
    last: ComparedStep

    @property
    def helped(self) -> list[ComparedStep]:
        """The steps whose remedy can explain it: the last, and any whose result was sanitized for it."""
        meets_a_label = self.is_due_to_earlier("delta.trust") or self.is_due_to_earlier("delta.audience")
        sanitized = [each for each in self.earlier if meets_a_label and each.step.expect == "sanitizer"]
        return [*sanitized, self.last]

    def stopped_by(self, key: str) -> bool:
        """Whether this key of the old rule stopped the call. True for a key that is no condition."""
        old = self.last.old.decision
        if key == "parameters":
            return any(branch.invalid for branch in old.branches)
        if key not in GAP_OF_REQUIREMENT:
            return True
        # After a call that only the old policy gave to an annotator, any gap at all is possible there.
        is_in_doubt = any(each.old.outcome == "undecided" != each.new.outcome for each in self.earlier)
        gaps = [gap for gap in old.gaps if gap.certain or not is_in_doubt]
        return any(gap.kind == GAP_OF_REQUIREMENT[key] for gap in gaps)

    def is_due_to_earlier(self, key: str) -> bool:
        """Whether the call meets a requirement that it still has, and that looks at this key of a source."""
        still_asked = {each for rule in self.last.new.decision.rules for each in _looking_at(key, rule)}
        return any(map(self.stopped_by, still_asked))


def compared(old: Evaluator, steps: Sequence[Step], results: Sequence[StepResult]) -> list[ComparedStep]:
    """`results` are those of the new policy, and end where the test fails there."""
    return [ComparedStep(*each) for each in zip(steps, run_every_step(old, steps), results, strict=False)]


def gains_of(test: Sequence[ComparedStep]) -> Iterator[Gain]:
    return (Gain(test[:position], step) for position, step in enumerate(test) if step.gets_further)


def _passage(decision: CallDecision) -> Passage:
    return min(branch.reach.certain for branch in decision.branches)


def _looking_at(key: str, rule: Rule) -> list[str]:
    """The requirements of the rule that an earlier call can meet or break by its `delta` or `effects`."""
    requires = rule.requires
    if key == "effects":
        asked = {"requires.effects.contains": requires.prior, "requires.effects.excludes": requires.no_prior}
        return [name for name, effects in asked.items() if effects]
    if key == "delta.audience":
        readers = {
            "requires.audience.contains": requires.contains,
            "requires.audience.within": requires.within,
        }
        return [name for name, audience in readers.items() if audience]
    return ["requires.trust"] if requires.trust else []
