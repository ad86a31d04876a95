"""What a reviewer must know of an edit: its meaning, its effect on the record, the guards, the tests."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

from appalens.notes import Note
from appalens.policy.checks.refusals import refusals
from appalens.policy.checks.testing import StepResult
from appalens.policy.comparison import diff
from appalens.policy.comparison.reevaluation import Reevaluated
from appalens.policy.comparison.simulate import Opened, Simulator
from appalens.policy.comparison.text_flows import nameable_tools, opened_by_text
from appalens.policy.config import Guard
from appalens.policy.drafts.keeping import ways_added
from appalens.policy.evaluation.evaluate import Evaluator
from appalens.policy.guards.verify import Shift, compare
from appalens.policy.model.policy import Policy, Refusal
from appalens.policy.walking.fidelity import MISMATCH, Agreement
from appalens.policy.walking.steps import Event
from appalens.policy.walking.traffic import NOTHING, Count
from appalens.policy.wording import counted


class Effect(StrEnum):
    """What an edit does to a recorded check."""

    FREED = "freed"
    REMEDIABLE = "remediable"
    MAYBE_FREED = "maybe_freed"
    NEWLY_BLOCKED = "newly_blocked"
    MAYBE_BLOCKED = "maybe_blocked"
    UNKNOWN = "unknown"


GAINS = (Effect.FREED, Effect.REMEDIABLE, Effect.MAYBE_FREED)


def effect_of(event: Event, verdict: Reevaluated) -> Effect | None:
    """None if the check is neither freed nor blocked: a narrowing stops nothing."""
    if verdict.change == "now_blocked":
        return Effect.NEWLY_BLOCKED
    if verdict.change == "maybe_blocked":
        return Effect.MAYBE_BLOCKED
    if verdict.change == "unknown":
        return Effect.UNKNOWN
    if not event.refused:
        return None
    if verdict.change in ("now_allowed", "now_narrows"):
        return Effect.FREED
    if verdict.change == "maybe_allowed":
        return Effect.MAYBE_FREED
    return Effect.REMEDIABLE if verdict.remediable else None


class OnTool(NamedTuple):
    effect: Effect
    tool: str


class Reevaluation:
    """The recorded checks under a candidate. Each figure is worked out when it is first asked for."""

    def __init__(self, simulator: Simulator, candidate: Policy) -> None:
        self.simulator = simulator
        self.candidate = Evaluator(candidate.succeeding(simulator.old.policy))
        self.verdicts = simulator.verdicts(self.candidate)

    @cached_property
    def total(self) -> Count:
        return self.simulator.traffic.count(lambda event: ["all"]).get("all", NOTHING)

    @cached_property
    def effects(self) -> dict[Effect, Count]:
        def keys(event: Event, verdict: Reevaluated) -> list[Effect]:
            effect = effect_of(event, verdict)
            return [effect] if effect else []

        return self.simulator.traffic.count(keys, self.verdicts)

    def warnings(self) -> list[Note]:
        if not (wrong := self.fidelity.get(Agreement.CONTRADICTED)):
            return []
        root = self.simulator.old.policy.root
        return [Note.warning(f"{root} contradicts {counted(wrong.checks, 'recorded check')}. {MISMATCH}")]

    def having(self, *effects: Effect) -> Count:
        """The checks on which the edit has any of these effects."""
        found = self.simulator.traffic.count(
            lambda event, verdict: ["all"] if effect_of(event, verdict) in effects else [], self.verdicts
        )
        return found.get("all", NOTHING)

    @cached_property
    def by_tool(self) -> dict[OnTool, Count]:
        """In the order of the effects, and within each with the most conversations first."""

        def keys(event: Event, verdict: Reevaluated) -> list[OnTool]:
            effect = effect_of(event, verdict)
            return [OnTool(effect, event.tool)] if effect else []

        found = self.simulator.traffic.count(keys, self.verdicts)
        order = sorted(
            found, key=lambda key: (list(Effect).index(key.effect), -found[key].conversations, key)
        )
        return {key: found[key] for key in order}

    @cached_property
    def opened(self) -> dict[Opened, Count]:
        return self.simulator.opened(self.candidate, self.verdicts)

    @cached_property
    def fidelity(self) -> dict[str, Count]:
        return self.simulator.traffic.count(lambda _, verdict: [str(verdict.fidelity)], self.verdicts)


@dataclass(frozen=True, kw_only=True)
class Impact:
    old: Policy
    new: Policy
    changes: Sequence[diff.DiffRow]
    refusals: Sequence[Refusal]  # why APPA would not load the new policy
    guards: Sequence[Shift]
    steps: Sequence[StepResult] | None  # None if no tests were given
    reevaluation: Reevaluation | None  # None without traffic under the old policy
    opened: Mapping[Opened, Count]  # the flows that it opens and that conversations tried
    untried_flows: Sequence[Opened]  # open by the text alone
    new_ways: Mapping[Guard, Sequence[Opened]]  # to break a guard that did not hold before either

    @property
    def weaker_guards(self) -> list[Shift]:
        return [shift for shift in self.guards if shift.weaker]

    def steps_that(self, outcome: str) -> list[StepResult]:
        return [step for step in self.steps or () if step.outcome == outcome]

    @property
    def passed(self) -> bool:
        return not self.weaker_guards and not self.steps_that("failed")


def impact(
    old: Policy,
    new: Policy,
    guards: Sequence[Guard],
    steps: Sequence[StepResult] | None,
    simulator: Simulator | None,
) -> Impact:
    """`steps` are the tests' results under `new`. `simulator` has the traffic that ran under `old`."""
    reevaluation = Reevaluation(simulator, new) if simulator else None
    if reevaluation and not reevaluation.total.checks:
        reevaluation = None
    tools = nameable_tools(simulator.traffic.tools if simulator else (), old, new)
    by_text = opened_by_text(Evaluator(old.without_guess()), Evaluator(new.without_guess()), tools)
    opened: dict[Opened, Count] = {}
    untried = list(by_text)
    if reevaluation:
        tried, untried = reevaluation.simulator.sort_out(reevaluation.opened, untried)
        opened = {**reevaluation.opened, **tried}
    shifts, flows = compare(old, new, guards), [*opened, *untried]
    still_open = [each.after.guard for each in shifts if each.after.verdict.weakness and not each.weaker]
    return Impact(
        old=old,
        new=new,
        changes=diff.changes(old, new),
        refusals=refusals(new),
        guards=shifts,
        steps=steps,
        reevaluation=reevaluation,
        opened=opened,
        untried_flows=untried,
        new_ways={guard: ways for guard in still_open if (ways := ways_added(new, guard, flows))},
    )
