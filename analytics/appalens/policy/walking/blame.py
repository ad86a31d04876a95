"""Which of the earlier calls raised a gap."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from appalens.policy.evaluation.decisions import GAPS, Branch, Gap
from appalens.policy.evaluation.recorded import Record, RecordEvaluator
from appalens.policy.evaluation.states import State
from appalens.policy.model.answers import MAYBE, NO, YES, Answer, agreed
from appalens.policy.model.policy import Names, Rule
from appalens.policy.walking.history import LABELS, History, Trace, effects_of, label_in_doubt
from appalens.policy.walking.steps import Event


@dataclass(frozen=True, eq=False)
class Unmet:
    """The requirements that can have raised a gap in one state; none if the policy contradicts the record."""

    gaps: tuple[Gap, ...]  # in the policy's own words
    own: Answer  # whether the gap arises with no earlier call at all
    offends: Callable[[State], Answer]  # whether one result raises it, whichever of the rules decided


class Blame(NamedTuple):
    """Why a check had a gap."""

    unmet: Unmet
    causes: Mapping[str, Answer]
    subagents: Names  # the causes, and further tools, that only subagents read
    traces: frozenset[Trace]  # what the event log has of the causes

    def rules_of(self, tool: str) -> set[Rule]:
        """Those that gave the tool's offending calls their label or effect, as far as they are known."""
        return {trace.rule for trace in self.traces if trace.tool == tool and trace.rule}


class Blamer:
    def __init__(self, evaluator: RecordEvaluator) -> None:
        self.evaluator, self._plain = evaluator, evaluator.evaluator
        self._state, self._part = cache(self._state_after), cache(self._part_of)
        self._unmet, self._of_gaps = cache(self._unmet_in), cache(self._of)

    def kinds(self, history: History, event: Event) -> list[str]:
        """The gaps of a block: those on record or, where none is, those that the policy finds."""
        if event.gaps:
            return sorted(event.gaps)
        branches = self._branches(self._met(history, event), event.tool, event.record)
        return [kind for kind in GAPS if any(branch.raises(kind) for branch in branches)]

    def is_sure_of(self, history: History, event: Event, kind: str) -> bool:
        """Whether the block had this one of its `kinds` for certain."""
        if event.gaps or len(self.kinds(history, event)) == 1:
            return True
        branches = self._branches(self._met(history, event), event.tool, event.record)
        return agreed(branch.raises(kind) for branch in branches) is YES

    def blame(self, history: History, event: Event, kind: str) -> Blame:
        unmet = self._unmet(self._met(history, event), event.tool, event.record, kind)
        tools: Mapping[str, Answer] = {}
        traces: frozenset[Trace] = frozenset()
        if kind == "no_prior":
            tools, traces = dict.fromkeys(history.done, YES), history.effects.union(history.running)
        elif kind in LABELS:
            tools, traces = history.sources, history.labels
        answers = {tool: min(ran, unmet.offends(self._plain.result(tool))) for tool, ran in tools.items()}
        traces = frozenset(trace for trace in traces if unmet.offends(trace.left))
        for trace in traces:
            answers[trace.tool] = max(answers.get(trace.tool, NO), unmet.offends(trace.left))
        causes = {tool: answers[tool] for tool in sorted(answers) if answers[tool]}

        reported: Names = frozenset()
        if kind in LABELS:
            reported = (history.reported - history.softened).intersection(causes)
        if len(causes) == 1 and not unmet.own and not reported:  # the only explanation left
            causes = dict.fromkeys(causes, YES)
        if reported and (unmet.own is YES or YES in causes.values()):
            causes = {tool: answer for tool, answer in causes.items() if tool not in reported}
        return Blame(unmet, causes, reported, traces)

    def state(self, history: History, event: Event) -> State:
        """The label and the effects that a check met."""
        if event.record:
            return self.evaluator.state(event.record.label, event.record.effects)
        return self._state(history)

    def _met(self, history: History, event: Event) -> State | None:
        """The state that a check met; None if its record says."""
        return None if event.record else self._state(history)

    def _branches(self, state: State | None, tool: str, record: Record | None) -> tuple[Branch, ...]:
        if state is None and record:
            return self.evaluator.as_recorded(tool, record)
        return self.evaluator.branches(state or self._plain.start, tool, record)

    def _unmet_in(self, state: State | None, tool: str, record: Record | None, kind: str) -> Unmet:
        branches = self._branches(state, tool, record)
        gaps = dict.fromkeys(gap for branch in branches for gap in branch.gaps if gap.kind == kind)
        own = agreed(branch.raises(kind) for branch in self._branches(self._plain.start, tool, record))
        has_members = record and (record.evidence or record.principal)
        return self._of_gaps(tuple(gaps), own, record if has_members else None)

    def _of(self, gaps: tuple[Gap, ...], own: Answer, record: Record | None) -> Unmet:
        def fails(gap: Gap, result: State) -> Answer:
            answer = self.evaluator.unmet(gap, result, record)
            return min(answer, MAYBE) if gap.annotated else answer

        @cache
        def offends(result: State) -> Answer:
            rules = {gap.rule for gap in gaps}
            return agreed(max(fails(gap, result) for gap in gaps if gap.rule is rule) for rule in rules)

        return Unmet(tuple(dict.fromkeys(map(self.evaluator.written_gap, gaps))), own, offends)

    def _state_after(self, history: History) -> State:
        state, meet = self._plain.start, self.evaluator.lattice.meet
        for tool, label_arrived in (dict.fromkeys(sorted(history.done), NO) | history.sources).items():
            state = meet(state, self._part(tool, label_arrived))
        for trace in history.labels | history.effects:
            state = meet(state, trace.left)
        return state

    def _part_of(self, tool: str, label_arrived: Answer) -> State:
        lattice, result = self.evaluator.lattice, self._plain.result(tool)
        if label_arrived is YES:
            return result
        return label_in_doubt(lattice, result) if label_arrived is MAYBE else effects_of(lattice, result)
