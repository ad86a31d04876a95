"""`compare`: all that an edit does, with or without recorded calls. Every command shows a part of it."""

from __future__ import annotations

from collections.abc import Sequence
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

from appalens.english import counted
from appalens.notes import Note
from appalens.policy.calls import Call
from appalens.policy.comparison import diff
from appalens.policy.comparison.cases import RecordedEnd
from appalens.policy.comparison.changes import OPENING, CheckChange
from appalens.policy.comparison.openings import WAYS, Opened, Openings
from appalens.policy.comparison.reevaluation import Reevaluated, Reevaluator
from appalens.policy.config import Guard
from appalens.policy.evaluation.decisions import Passage
from appalens.policy.evaluation.evaluate import Evaluator
from appalens.policy.guards.verify import Judgement, Verdict, shift
from appalens.policy.model.policy import Policy
from appalens.policy.walking.fidelity import MISMATCH, Agreement
from appalens.policy.walking.history import History
from appalens.policy.walking.past import Past
from appalens.policy.walking.traffic import NOTHING, Count


class Effect(StrEnum):
    """What an edit does to a recorded check."""

    FREED = "freed"
    REMEDIABLE = "remediable"
    MAYBE_FREED = "maybe_freed"
    NEWLY_BLOCKED = "newly_blocked"
    NEEDS_APPROVAL = "needs_approval"  # it ran unasked, and now a person must approve it
    HARDER = "harder"
    MAYBE_BLOCKED = "maybe_blocked"
    UNKNOWN = "unknown"


_EFFECT_ON_ANY_CHECK = {
    CheckChange.NOW_BLOCKED: Effect.NEWLY_BLOCKED,
    CheckChange.HARDER: Effect.HARDER,
    CheckChange.MAYBE_BLOCKED: Effect.MAYBE_BLOCKED,
    CheckChange.UNKNOWN: Effect.UNKNOWN,
}
_EFFECT_ON_A_BLOCK = _EFFECT_ON_ANY_CHECK | {
    CheckChange.NOW_ALLOWED: Effect.FREED,
    CheckChange.NOW_NARROWS: Effect.FREED,
    CheckChange.MAYBE_ALLOWED: Effect.MAYBE_FREED,
}


def effect_of(call: Call, verdict: Reevaluated) -> Effect | None:
    """None if the check gets as far as it did. A narrowing stops nothing."""
    if verdict.change is CheckChange.NOW_BLOCKED and verdict.needs is Passage.PERSON:
        return Effect.NEEDS_APPROVAL if call.ran else None  # a narrowing and its retry are one approval
    if not call.was_stopped:
        return _EFFECT_ON_ANY_CHECK.get(verdict.change)
    return _EFFECT_ON_A_BLOCK.get(verdict.change, Effect.REMEDIABLE if verdict.is_easier else None)


class OnTool(NamedTuple):
    effect: Effect
    tool: str


class Reevaluation:
    """The recorded checks under a candidate. Each figure is worked out when it is first asked for."""

    def __init__(self, past: Past, candidate: Policy) -> None:
        ran = [release for release in candidate.releases if release in past.old.policy.releases]
        self.past, self.candidate = past, Evaluator(candidate.on(ran or candidate.releases))
        self.traffic = past.traffic.knowing(candidate)
        self.verdicts = self.traffic.walk(Reevaluator(past.old, self.candidate))

    @cached_property
    def total(self) -> Count:
        return self.traffic.count(lambda call: ["all"]).get("all", NOTHING)

    @cached_property
    def effects(self) -> dict[Effect, Count]:
        return self.traffic.count(lambda *check: filter(None, [effect_of(*check)]), self.verdicts)

    def warnings(self) -> list[Note]:
        if not (wrong := self.fidelity.get(Agreement.CONTRADICTED)):
            return []
        root = self.past.old.policy.root
        return [Note.warning(f"{root} contradicts {counted(wrong.checks, 'recorded check')}. {MISMATCH}")]

    def having(self, *effects: Effect) -> Count:
        """The checks on which the edit has any of these effects."""
        found = self.traffic.count(
            lambda *check: ["all"] if effect_of(*check) in effects else [], self.verdicts
        )
        return found.get("all", NOTHING)

    @cached_property
    def by_tool(self) -> dict[OnTool, Count]:
        """In the order of the effects, and within each with the most conversations first."""

        def keys(call: Call, verdict: Reevaluated) -> list[OnTool]:
            effect = effect_of(call, verdict)
            return [OnTool(effect, call.tool)] if effect else []

        found = self.traffic.count(keys, self.verdicts)
        order = sorted(
            found, key=lambda key: (list(Effect).index(key.effect), -found[key].conversations, key)
        )
        return {key: found[key] for key in order}

    @cached_property
    def fidelity(self) -> dict[str, Count]:
        return self.traffic.count(lambda _, verdict: [str(verdict.fidelity)], self.verdicts)


class GuardChange(NamedTuple):
    """One guard before and after an edit."""

    before: Judgement
    after: Judgement
    has_fallen: bool  # its verdict got weaker
    new_ways: Sequence[Opened]  # past a guard whose verdict has not fallen, as it did not hold before either

    @property
    def is_weaker(self) -> bool:
        return self.has_fallen or bool(self.new_ways)


class Impact:
    """What an edit does. Each part is worked out when it is first asked for."""

    def __init__(self, old: Policy, new: Policy, past: Past | None) -> None:
        self.old, self.new, self._past = old, new, past
        self.openings = Openings(old, new)

    @cached_property
    def changes(self) -> list[diff.DiffRow]:
        return diff.changes(self.old, self.new)

    @cached_property
    def reevaluation(self) -> Reevaluation | None:
        """None without recorded calls under the old policy."""
        return Reevaluation(self._past, self.new) if self._past else None

    @cached_property
    def tried(self) -> dict[Opened, Count]:
        """The opened flows that recorded conversations tried.

        Each has the blocks that would get further. Where there is none, it has the other checks that took the
        flow: those that ran on approval, and those that something else still blocks.
        """
        if not (reevaluation := self.reevaluation):
            return {}
        counts = reevaluation.traffic.count(
            self._flows_of_check,
            reevaluation.verdicts,
            reevaluation.past.histories_for(self.new),
            only=lambda verdict: (
                verdict.change is not CheckChange.UNCHANGED or verdict.is_easier or verdict.after
            ),
        )
        found = {flow: counts.get((flow, True), count) for (flow, _), count in counts.items()}

        def order(flow: Opened) -> tuple[int, int, str, str]:
            return WAYS.index(flow.now), -found[flow].conversations, str(flow), flow.label or ""

        return {flow: found[flow] for flow in sorted(found, key=order)}

    @cached_property
    def untried(self) -> list[Opened]:
        """The other opened flows."""
        tried = {flow.ends for flow in self.tried}
        return [flow for flow in self.openings.flows if flow.ends not in tried]

    @property
    def flows(self) -> list[Opened]:
        return [*self.tried, *self.untried]

    def on_guards(self, guards: Sequence[Guard]) -> list[GuardChange]:
        """Raises `PolicyError` for a guard that names what neither policy has."""
        found = []
        for guard in guards:
            before, after, has_fallen = shift(self.old, self.new, guard)
            may_hide_a_way = after.verdict is not Verdict.HOLDS and not has_fallen
            ways = self.openings.past(guard) if may_hide_a_way else []
            found.append(GuardChange(before, after, has_fallen, ways))
        return found

    def _flows_of_check(
        self, call: Call, verdict: Reevaluated, history: History
    ) -> list[tuple[Opened, bool]]:
        """Each with whether the check is a block that would get further."""
        sources: list[RecordedEnd | None] = []
        if verdict.is_easier or (call.was_stopped and verdict.change is not CheckChange.UNCHANGED):
            sources += [None, *(RecordedEnd(*call) for call in history.calls)]
        if verdict.runs:  # the old policy refused these, so they are in no history
            sources += [RecordedEnd(*call) for call in verdict.after]
        sink = RecordedEnd(call.tool, call.known)
        gains = call.was_stopped and (verdict.is_easier or verdict.change in OPENING)
        return [(flow, gains) for source in sources for flow in self.openings.between(source, sink)]


def compare(old: Policy, new: Policy, past: Past | None = None) -> Impact:
    """`past` has the calls that were recorded under `old`."""
    return Impact(old, new, past)
