"""Which of the earlier calls raised a gap."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from appalens.policy.calls import Call, Record
from appalens.policy.evaluation.decisions import GAPS, Branch, Gap
from appalens.policy.evaluation.recorded import RecordEvaluator
from appalens.policy.evaluation.states import State
from appalens.policy.model.answers import MAYBE, NO, YES, Answer, agreed
from appalens.policy.model.policy import Names, Rule
from appalens.policy.walking.history import LABELS, CallResult, History, label_in_doubt


@dataclass(frozen=True, eq=False)
class Unmet:
    """The requirements that can have raised a gap in one state; none if the policy contradicts the record."""

    gaps: tuple[Gap, ...]  # in the policy's own words
    own: Answer  # whether the gap arises with no earlier call at all
    offends: Callable[[State], Answer]  # whether one result raises it, whichever of the rules decided


class Blame(NamedTuple):
    """Why a check had a gap."""

    unmet: Unmet
    causes: Mapping[str, Answer]  # by tool
    subagents: Names  # the causes, and further tools, that only subagents read
    results: frozenset[CallResult]  # the calls behind the causes

    def rules_of(self, tool: str) -> set[Rule]:
        """Those that gave the tool's offending calls their label or effect, as far as they are known."""
        return {result.rule for result in self.results if result.tool == tool and result.rule}


class Blamer:
    def __init__(self, evaluator: RecordEvaluator) -> None:
        self.evaluator, self._start = evaluator, evaluator.evaluator.start
        self._state, self._part = cache(self._state_after), cache(self._part_of_state)
        self._unmet, self._of_gaps = cache(self._unmet_in), cache(self._unmet_of)

    def gaps(self, history: History, call: Call) -> dict[str, Answer]:
        """The gaps of a block, and how sure each is: those on record, or else those that the policy finds."""
        if call.gaps:
            return dict.fromkeys(sorted(call.gaps), YES)
        branches = self._branches(self._met(history, call), call)
        raised = {kind: agreed(branch.raises(kind) for branch in branches) for kind in GAPS}
        possible = {kind: answer for kind, answer in raised.items() if answer}
        return dict.fromkeys(possible, YES) if len(possible) == 1 and call.was_stopped else possible

    def blame(self, history: History, call: Call, kind: str) -> Blame:
        unmet = self._unmet(self._met(history, call), call, kind)
        earlier: Collection[CallResult] = ()
        if kind == "no_prior":
            earlier = history.effects.union(history.running)
        elif kind in LABELS:
            earlier = history.labels
        offending = frozenset(result for result in earlier if unmet.offends(result.left))
        causes = dict.fromkeys(sorted(result.tool for result in offending), NO)
        for result in offending:
            causes[result.tool] = max(causes[result.tool], min(result.arrived, unmet.offends(result.left)))

        of_subagents = frozenset(causes) - {result.tool for result in offending if not result.by_subagent}
        unconfirmed = of_subagents - {result.tool for result in offending if result.arrived is YES}
        if len(causes) == 1 and not unmet.own and not unconfirmed and call.was_stopped:
            causes = dict.fromkeys(causes, YES)  # it is the only explanation left
        if unmet.own is YES or YES in causes.values():
            causes = {tool: answer for tool, answer in causes.items() if tool not in unconfirmed}
        return Blame(
            unmet, causes, of_subagents, frozenset(each for each in offending if each.tool in causes)
        )

    def state(self, history: History, call: Call) -> State:
        """The label and the effects that a check met."""
        if call.record:
            return self.evaluator.state(call.record.label, call.record.effects)
        return self._state(history)

    def _met(self, history: History, call: Call) -> State | None:
        """The state that a check met; None if its record says."""
        return None if call.record else self._state(history)

    def _branches(self, state: State | None, call: Call) -> tuple[Branch, ...]:
        return self.evaluator.branches(state, call) if state else self.evaluator.as_recorded(call)

    def _unmet_in(self, state: State | None, call: Call, kind: str) -> Unmet:
        branches, record = self._branches(state, call), call.record
        gaps = dict.fromkeys(gap for branch in branches for gap in branch.gaps if gap.kind == kind)
        own = agreed(branch.raises(kind) for branch in self._branches(self._start, call))
        has_members = record and (record.evidence or record.principal)
        return self._of_gaps(tuple(gaps), own, record if has_members else None)

    def _unmet_of(self, gaps: tuple[Gap, ...], own: Answer, record: Record | None) -> Unmet:
        def fails(gap: Gap, result: State) -> Answer:
            answer = self.evaluator.unmet(gap, result, record)
            return min(answer, MAYBE) if gap.annotated else answer

        @cache
        def offends(result: State) -> Answer:
            rules = {gap.rule for gap in gaps}
            return agreed(max(fails(gap, result) for gap in gaps if gap.rule is rule) for rule in rules)

        return Unmet(tuple(dict.fromkeys(map(self.evaluator.written_gap, gaps))), own, offends)

    def _state_after(self, history: History) -> State:
        state = self._start
        for result in history.labels | history.effects:
            state = self.evaluator.lattice.meet(state, self._part(result.left, result.arrived))
        return state

    def _part_of_state(self, left: State, arrived: Answer) -> State:
        return left if arrived is YES else label_in_doubt(self.evaluator.lattice, left)
