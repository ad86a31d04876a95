"""Walks a conversation under the policy that ran and under a candidate, side by side."""

from __future__ import annotations

from functools import cache
from itertools import product
from typing import NamedTuple

from appalens.policy.comparison.cases import successions
from appalens.policy.comparison.changes import (
    Changes,
    CheckChange,
    help_needed,
    merged,
    needs_less_help,
    runs,
)
from appalens.policy.comparison.sameness import (
    Difference,
    annotation_inputs,
    difference_between,
    same_members,
    same_rules,
    same_sanitizers,
)
from appalens.policy.evaluation.decisions import GAPS, Branch, Passage
from appalens.policy.evaluation.evaluate import Evaluator
from appalens.policy.evaluation.known_calls import KnownCall
from appalens.policy.evaluation.members import Spelling
from appalens.policy.evaluation.recorded import Record, RecordEvaluator
from appalens.policy.evaluation.states import Label, State
from appalens.policy.model.answers import MAYBE, NO, YES, Answer, agreed
from appalens.policy.model.policy import Rule
from appalens.policy.walking.fidelity import Agreement, fits, outcome_of
from appalens.policy.walking.history import effects_of, label_in_doubt, markings, may_soften, without_one
from appalens.policy.walking.steps import Arrival, Ending, Event

Calls = frozenset[tuple[str, KnownCall | None]]  # each by its tool, and by what is known of it

_DECISIONS = ("allowed", "blocked", "narrowing")
_NOT_THE_POLICYS_DOING = ("error", "unexplained", "spawn")


class StatePair(NamedTuple):
    """The state under each policy, or what one call adds to it."""

    old: State
    new: State
    difference: Difference = Difference.NONE
    fresh: Calls = frozenset()  # labelled calls that the old policy refused and that now run
    running: tuple[StatePair, ...] = ()  # the effects of each recorded call that has not ended


class Reevaluated(NamedTuple):
    fidelity: Agreement
    change: CheckChange
    adds: StatePair  # if the call succeeds
    runs: Answer = NO  # under the candidate
    is_easier: bool = False  # it had a gap, and takes less help under the candidate
    needs: Passage = Passage.RUNS  # the help that it takes under the candidate, if it has a gap there
    after: Calls = frozenset()  # `fresh` before the check
    leaves_the_same: bool = False  # both policies give its result the same label and effects


class _Branches(NamedTuple):
    """A branch of each policy, which may both decide the call."""

    old: Branch
    new: Branch


class Reevaluator:
    """A walker that compares a candidate policy with the record."""

    def __init__(self, old: Evaluator, new: Evaluator) -> None:
        spelling = Spelling(old.policy, new.policy)
        self.old, self.new = RecordEvaluator(old, spelling), RecordEvaluator(new, spelling)
        self._changes = Changes(old.policy, new.policy)
        self._same_sanitizers = same_sanitizers(old.policy, new.policy)
        self._nothing = StatePair(old.lattice.top, new.lattice.top)
        self._pairs, self._results = cache(self._pair_up), cache(_result)
        self._difference, self._for_candidate = cache(self._difference_between), cache(self._still_known)
        self.start = StatePair(old.start, new.start, self._difference(old.start, new.start))

    def step(self, state: StatePair, event: Event) -> tuple[StatePair, Reevaluated]:
        if event.record:
            state = self._caught_up(state, event.record)
        verdict = self._judge(state, event)
        return self._added(state, self._at_once(event, verdict)), verdict

    def hear(self, state: StatePair, event: Event, result: Reevaluated, from_subagent: bool) -> StatePair:
        adds = self._at_once(event, result)
        if from_subagent and event.record is None:
            old, new = label_in_doubt(self.old.lattice, adds.old), label_in_doubt(self.new.lattice, adds.new)
            return self._added(state, adds._replace(old=old, new=new))
        return self._added(state, self._effects_of(adds))

    def end(
        self, state: StatePair, event: Event, result: Reevaluated, ending: Ending, is_own: bool
    ) -> StatePair:
        if ending.closes:
            for reserved in self._at_once(event, result).running:
                state = state._replace(running=without_one(state.running, reserved))
        adds = self._left(result, ending)
        return self._added(state, adds if is_own else self._effects_of(adds))

    def receive(self, state: StatePair, arrival: Arrival, sender: StatePair | None) -> StatePair:
        old = self.old.state(arrival.label, arrival.effects)
        new = self.new.state(arrival.label, arrival.effects)
        if sender is None:
            return self._added(state, StatePair(old, new))
        difference, read = sender.difference & Difference.OF_LABEL, sender.new.label_only()
        if arrival.softened and (difference or not self._same_sanitizers):
            new = self.new.lattice.join(new, read, self.new.lattice.top, doubt="remedy")
            difference = self._difference(old, new)
        elif difference:
            new = read
        return self._added(state, StatePair(old, new, difference, sender.fresh))

    # What a check adds, and when

    def _at_once(self, event: Event, verdict: Reevaluated) -> StatePair:
        """A recorded call only reserves its effects until it ends, and a retry stands for its denial."""
        if event.retried:
            return self._nothing
        if not (event.record and event.ran):
            return verdict.adds
        reserved = self._effects_of(verdict.adds)
        if reserved.old.possible_effects or reserved.new.possible_effects:
            return self._nothing._replace(running=(reserved,))
        return self._nothing

    def _left(self, verdict: Reevaluated, ending: Ending) -> StatePair:
        """What a recorded call left when it ended, and what it would have left under the candidate."""
        lattice = self.new.lattice
        old = self.old.state(ending.label, ending.effects)
        if verdict.leaves_the_same and (self._same_sanitizers or not ending.softened):
            new = self.new.state(ending.label, ending.effects)
            if verdict.runs is YES:
                return StatePair(old, new)
            new = lattice.join(new, lattice.top, doubt="selector") if verdict.runs is MAYBE else lattice.top
        else:
            label = verdict.adds.new.label_only() if ending.label else lattice.top
            if ending.softened:
                label = label_in_doubt(lattice, lattice.meet(label, self.new.state(ending.label)))
            effects = effects_of(lattice, verdict.adds.new) if ending.succeeded else lattice.top
            new = lattice.meet(label, effects)
        return StatePair(old, new, self._difference(old, new))

    def _effects_of(self, adds: StatePair) -> StatePair:
        old, new = effects_of(self.old.lattice, adds.old), effects_of(self.new.lattice, adds.new)
        return StatePair(old, new, adds.difference & Difference.OF_EFFECTS, running=adds.running)

    def _added(self, state: StatePair, adds: StatePair) -> StatePair:
        if adds == self._nothing:
            return state
        old, new = self.old.lattice.meet(state.old, adds.old), self.new.lattice.meet(state.new, adds.new)
        difference = (state.difference | adds.difference) & self._difference(old, new)
        return StatePair(old, new, difference, state.fresh | adds.fresh, state.running + adds.running)

    def _caught_up(self, state: StatePair, record: Record) -> StatePair:
        """The record has the last word. What no step explains, as in a forked root, holds under both."""
        met = self.old.state(record.label, record.effects)
        if met == state.old:
            return state
        new = self.new.state(record.label, record.effects)
        if state.difference:
            top, expected = self.new.lattice.top.best, state.old.worst
            label = Label(
                top.trust if met.best.trust == expected.trust else new.best.trust,
                top.audience if met.best.audience == expected.audience else new.best.audience,
            )
            effects = record.effects - state.old.possible_effects
            new = self.new.lattice.meet(state.new, State(label, label, effects, effects))
        return state._replace(old=met, new=new, difference=state.difference & self._difference(met, new))

    # One check

    def _judge(self, state: StatePair, event: Event) -> Reevaluated:
        is_decided = event.undeclared or (event.was in _DECISIONS and event.gaps.issubset(GAPS))
        if event.foreign or not is_decided:
            return self._passed_over(state, event)
        olds, news = self._branches(state, event)
        fitting = [fits(branch, event) for branch in olds]
        call = event.record.call if event.record else None
        pairs = self._pairs(event.tool, call)
        # A release that skipped its narrowing is contradicted, yet shows which rule decided.
        cases = [
            _Branches(olds[old_at], news[new_at])
            for old_at, new_at in pairs
            if fitting[old_at] or (event.ran and olds[old_at].passes)
        ]
        difference = state.difference
        for reserved in state.running:
            difference |= reserved.difference
        if cases:
            changes = [self._changes.of(old, new, event, difference) for old, new in cases]
        else:
            cases = [_Branches(olds[old_at], news[new_at]) for old_at, new_at in pairs]
            same = all(outcome_of(old) == outcome_of(new) or fits(new, event) is YES for old, new in cases)
            changes = [CheckChange.UNCHANGED if same else CheckChange.UNKNOWN for _ in cases]
        fidelity = Agreement.of(fitting)
        if fidelity is Agreement.CONTRADICTED and event.moved:
            fidelity = Agreement.NOT_REPLAYABLE
        running = [runs(event, change) for change in changes]
        return Reevaluated(
            fidelity,
            merged(event, set(changes)),
            self._adds(event, cases, running),
            runs=agreed(running),
            is_easier=any(needs_less_help(*case, event) for case in cases),
            needs=min(help_needed(case.new) for case in cases),
            after=state.fresh,
            leaves_the_same=all(self._changes.leave_the_same(*case) for case in cases),
        )

    def _passed_over(self, state: StatePair, event: Event) -> Reevaluated:
        """An outage, a held spawn, a gap from a newer runtime, a lost span, or another policy's check."""
        if event.foreign:
            ran = YES if event.ran else NO
            return Reevaluated(
                Agreement.NOT_REPLAYABLE, CheckChange.UNCHANGED, self._nothing, ran, leaves_the_same=True
            )
        untouched = not state.difference and same_rules(self.old.policy, self.new.policy, event.tool)
        change = (
            CheckChange.UNCHANGED if untouched or event.was in _NOT_THE_POLICYS_DOING else CheckChange.UNKNOWN
        )
        return Reevaluated(Agreement.NOT_REPLAYABLE, change, self._nothing)

    def _branches(self, state: StatePair, event: Event) -> tuple[tuple[Branch, ...], tuple[Branch, ...]]:
        tool, record = event.tool, event.record
        if record is None:
            return self.old.branches(state.old, tool, None), self.new.branches(state.new, tool, None)
        unexplained = record.reserved_effects.difference(*(each.old.effects for each in state.running))
        running = self.new.state(None, unexplained)
        for reserved in state.running:
            running = self.new.lattice.meet(running, reserved.new)
        news = self.new.branches(state.new, tool, self._for_candidate(tool, record), running)
        return self.old.as_recorded(tool, record), news

    def _still_known(self, tool: str, record: Record) -> Record:
        """An answer holds only if the same annotator is asked the same; so do a group's members."""
        answer = record.call.answer
        if answer:
            old, new = (
                [
                    annotation_inputs(each.policy, rule)
                    for rule in _rules(each, tool, record.call, answer.annotator)
                ]
                for each in (self.old, self.new)
            )
            if not all(inputs in old for inputs in new):
                record = record._replace(call=record.call._replace(answer=None))
        return record if same_members(self.old.policy, self.new.policy) else record._replace(evidence=None)

    def _pair_up(self, tool: str, call: KnownCall | None) -> list[tuple[int, int]]:
        """The positions of the branches of the two policies that can decide one and the same call."""
        olds, news = self.old.choices(tool, call), self.new.choices(tool, call)
        old, new = self.old.policy, self.new.policy
        shares_a_release = not set(old.releases).isdisjoint(new.releases)
        every = [
            (old_at, new_at)
            for (old_at, was), (new_at, now) in product(enumerate(olds), enumerate(news))
            if was.release is now.release or not shares_a_release
        ]
        possible = [
            (old_at, new_at)
            for old_at, new_at in every
            if (olds[old_at].rule, news[new_at].rule)
            in successions(old, new, tool, olds[old_at].release, news[new_at].release)
        ]
        return possible or every

    def _adds(self, event: Event, cases: list[_Branches], running: list[Answer]) -> StatePair:
        olds, news, difference = [], [], Difference.NONE
        for case, runs_now in zip(cases, running, strict=True):
            old = self._results(self.old, case.old.rule, event, YES if event.ran else NO)
            new = self._results(self.new, case.new.rule, event, runs_now)
            runs_alike = event.ran and runs_now is YES and self._changes.leave_the_same(*case)
            if not (runs_alike and old.has_the_bounds_of(new)):
                difference |= self._difference(old, new)
            olds.append(old)
            news.append(new)
        is_fresh = event.refused and any(running) and self._is_labelled(event, cases)
        return StatePair(
            self.old.lattice.join(*olds, doubt="selector"),
            self.new.lattice.join(*news, doubt="selector"),
            difference,
            frozenset({(event.tool, event.record and event.record.call)}) if is_fresh else frozenset(),
        )

    def _is_labelled(self, event: Event, cases: list[_Branches]) -> bool:
        results = [self.old.result(old.rule, event.record) for old, _ in cases if old.rule]
        return any(markings(self.old.lattice, result) for result in results)

    def _difference_between(self, old: State, new: State) -> Difference:
        return difference_between(self.old.lattice, old, new) if self._changes.comparable else Difference.ANY


def _rules(evaluator: RecordEvaluator, tool: str, call: KnownCall, annotator: str) -> list[Rule]:
    """The rules with this annotator that may decide the call."""
    rules = [choice.rule for choice in evaluator.choices(tool, call)]
    return [rule for rule in rules if rule and rule.annotator == annotator]


def _result(evaluator: RecordEvaluator, rule: Rule | None, event: Event, runs_now: Answer) -> State:
    lattice = evaluator.lattice
    if runs_now is NO or rule is None:
        return lattice.top
    result = evaluator.result(rule, event.record)
    if event.remedied and event.record is None and may_soften(evaluator.evaluator, event.tool):
        result = label_in_doubt(lattice, result)
    return result if runs_now is YES else lattice.join(result, lattice.top, doubt="selector")
