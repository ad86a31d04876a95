"""Walks a conversation under the policy that ran and under a candidate, side by side."""

from __future__ import annotations

from functools import cache
from itertools import product
from typing import NamedTuple

from appalens.policy.calls import Call, CallEnded, PolicyDecision, Record, ValueReceived
from appalens.policy.comparison.cases import successions
from appalens.policy.comparison.changes import (
    ChangeJudge,
    CheckChange,
    merged,
    needs_less_help,
    runs_again,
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
from appalens.policy.evaluation.recorded import RecordEvaluator
from appalens.policy.evaluation.states import Label, State
from appalens.policy.model.answers import MAYBE, NO, YES, Answer, agreed
from appalens.policy.model.policy import Rule
from appalens.policy.walking.fidelity import Agreement, fits, outcome_of
from appalens.policy.walking.history import effects_of, label_in_doubt, markings, may_be_softened, without_one
from appalens.policy.walking.trial import missed_selectors

Calls = frozenset[tuple[str, KnownCall | None]]  # each by its tool, and by what is known of it

_DECISIONS = (PolicyDecision.ALLOWED, PolicyDecision.BLOCKED, PolicyDecision.NARROWING)


class StatePair(NamedTuple):
    """The state under each policy, or what one call adds to the two."""

    old: State
    new: State
    difference: Difference = Difference.NONE  # how the true states may differ; their bounds cannot say
    newly_run: Calls = frozenset()  # labelled calls that the old policy refused and that now run
    running: tuple[StatePair, ...] = ()  # the effects of each recorded call that has not ended


class Reevaluated(NamedTuple):
    """What a candidate makes of one recorded call."""

    fidelity: Agreement
    change: CheckChange
    adds: StatePair  # if the call succeeds
    runs: Answer = NO  # under the candidate
    is_easier: bool = False  # it had a gap, and takes less help under the candidate
    needs: Passage = Passage.RUNS  # the help that it takes under the candidate, if it has a gap there
    after: Calls = frozenset()  # `newly_run` before the check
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
        self._changes = ChangeJudge(old.policy, new.policy)
        self._same_sanitizers = same_sanitizers(old.policy, new.policy)
        self._nothing = StatePair(old.lattice.top, new.lattice.top)
        self._pairs, self._results = cache(self._pair_up), cache(_result)
        self._difference, self._as_known_to_candidate = (
            cache(self._difference_between),
            cache(self._still_known),
        )
        self.start = StatePair(old.start, new.start, self._difference(old.start, new.start))

    def on_call(self, state: StatePair, call: Call) -> tuple[StatePair, Reevaluated]:
        if call.record:
            state = self._corrected_by(state, call.record)
        verdict = self._judge(state, call)
        return self._added(state, self._at_once(call, verdict)), verdict

    def on_call_elsewhere(
        self, state: StatePair, call: Call, verdict: Reevaluated, may_be_reported: bool
    ) -> StatePair:
        adds = self._at_once(call, verdict)
        if may_be_reported and call.record is None:
            old, new = label_in_doubt(self.old.lattice, adds.old), label_in_doubt(self.new.lattice, adds.new)
            return self._added(state, adds._replace(old=old, new=new))
        return self._added(state, self._effects_of(adds))

    def on_end(
        self, state: StatePair, call: Call, verdict: Reevaluated, end: CallEnded, is_own: bool
    ) -> StatePair:
        if end.closes:
            for reserved in self._at_once(call, verdict).running:
                state = state._replace(running=without_one(state.running, reserved))
        adds = self._at_end(verdict, end)
        return self._added(state, adds if is_own else self._effects_of(adds))

    def on_value(self, state: StatePair, value: ValueReceived, sender: StatePair | None) -> StatePair:
        old = self.old.state(value.label, value.effects)
        new = self.new.state(value.label, value.effects)
        if sender is None:
            return self._added(state, StatePair(old, new))
        difference, read = sender.difference & Difference.OF_LABEL, sender.new.label_only()
        if value.label is None:
            old, new = sender.old.label_only(), read
        elif value.sanitized and (difference or not self._same_sanitizers):
            new = self.new.lattice.join(new, read, self.new.lattice.top, doubt="remedy")
            difference = self._difference(old, new)
        elif difference:
            new = read
        return self._added(state, StatePair(old, new, difference, sender.newly_run))

    # What a check adds, and when

    def _at_once(self, call: Call, verdict: Reevaluated) -> StatePair:
        """What a call adds when it is checked. One that ends at a later step only reserves its effects."""
        if call.retried:  # the retry adds it
            return self._nothing
        if not (call.record and call.ran):
            return verdict.adds
        reserved = self._effects_of(verdict.adds)
        if reserved.old.possible_effects or reserved.new.possible_effects:
            return self._nothing._replace(running=(reserved,))
        return self._nothing

    def _at_end(self, verdict: Reevaluated, end: CallEnded) -> StatePair:
        """What a recorded call left when it ended, and what it would have left under the candidate."""
        lattice = self.new.lattice
        old = self.old.state(end.label, end.effects)
        if verdict.leaves_the_same and (self._same_sanitizers or not end.sanitized):
            new = self.new.state(end.label, end.effects)
            if verdict.runs is YES:
                return StatePair(old, new)
            new = lattice.join(new, lattice.top, doubt="selector") if verdict.runs is MAYBE else lattice.top
        else:
            label = verdict.adds.new.label_only() if end.label else lattice.top
            if end.sanitized:
                label = label_in_doubt(lattice, lattice.meet(label, self.new.state(end.label)))
            effects = effects_of(lattice, verdict.adds.new) if end.succeeded else lattice.top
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
        return StatePair(old, new, difference, state.newly_run | adds.newly_run, state.running + adds.running)

    def _corrected_by(self, state: StatePair, record: Record) -> StatePair:
        """The state with the recorded label in place of the one that the steps so far lead to.

        A change that no step explains, as in a forked conversation, is taken to happen under both policies.
        """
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

    def _judge(self, state: StatePair, call: Call) -> Reevaluated:
        if call.under_other_policy or not _can_be_decided_again(call):
            return self._not_decided_again(state, call)
        olds, news = self._branches(state, call)
        fitting = [fits(branch, call) for branch in olds]
        pairs = self._pairs(call.tool, call.known)
        # A call that ran although its rule narrows contradicts the policy, but still shows that rule decided.
        cases = [
            _Branches(olds[old_at], news[new_at])
            for old_at, new_at in pairs
            if fitting[old_at] or (call.ran and olds[old_at].passes)
        ]
        difference = state.difference
        for reserved in state.running:
            difference |= reserved.difference
        if cases:
            changes = [self._changes.of(old, new, call, difference) for old, new in cases]
        else:
            cases = [_Branches(olds[old_at], news[new_at]) for old_at, new_at in pairs]
            same = all(outcome_of(old) == outcome_of(new) or fits(new, call) is YES for old, new in cases)
            changes = [CheckChange.UNCHANGED if same else CheckChange.UNKNOWN for _ in cases]
        fidelity = Agreement.of(fitting)
        if call.decision is None or (fidelity is Agreement.CONTRADICTED and call.follows_other_policy):
            fidelity = Agreement.NOT_REPLAYABLE
        running = [runs_again(call, change, case.new) for change, case in zip(changes, cases, strict=True)]
        return Reevaluated(
            fidelity,
            merged(call, set(changes)),
            self._adds(call, cases, running),
            runs=agreed(running),
            is_easier=any(needs_less_help(*case, call) for case in cases),
            needs=min(case.new.help_needed for case in cases),
            after=state.newly_run,
            leaves_the_same=all(self._changes.leave_the_same(*case) for case in cases),
        )

    def _not_decided_again(self, state: StatePair, call: Call) -> Reevaluated:
        """For an outage, a held spawn, a gap that we do not know, a lost span, or another policy's check."""
        if call.under_other_policy:
            ran = YES if call.ran else NO
            return Reevaluated(
                Agreement.NOT_REPLAYABLE, CheckChange.UNCHANGED, self._nothing, ran, leaves_the_same=True
            )
        is_untouched = not state.difference and same_rules(self.old.policy, self.new.policy, call.tool)
        may_be_the_policys_doing = call.decision in (PolicyDecision.BLOCKED, PolicyDecision.DENIED) or bool(
            missed_selectors(self.old.evaluator, call)
        )
        change = (
            CheckChange.UNKNOWN if may_be_the_policys_doing and not is_untouched else CheckChange.UNCHANGED
        )
        return Reevaluated(Agreement.NOT_REPLAYABLE, change, self._nothing)

    def _branches(self, state: StatePair, call: Call) -> tuple[tuple[Branch, ...], tuple[Branch, ...]]:
        record = call.record
        if record is None:
            return self.old.branches(state.old, call), self.new.branches(state.new, call)
        unexplained = record.reserved_effects.difference(*(each.old.effects for each in state.running))
        running = self.new.state(None, unexplained)
        for reserved in state.running:
            running = self.new.lattice.meet(running, reserved.new)
        news = self.new.branches(state.new, self._as_known_to_candidate(call), running)
        return self.old.as_recorded(call), news

    def _still_known(self, call: Call) -> Call:
        """An annotator's answer holds only if the candidate asks it the same. So do a group's members."""
        known = call.known
        if known and known.answer:
            old, new = (
                [
                    annotation_inputs(each.policy, rule)
                    for rule in _rules(each, call.tool, known, known.answer.annotator)
                ]
                for each in (self.old, self.new)
            )
            if not all(inputs in old for inputs in new):
                call = call._replace(known=known._replace(answer=None))
        if call.record and not same_members(self.old.policy, self.new.policy):
            call = call._replace(record=call.record._replace(evidence=None))
        return call

    def _pair_up(self, tool: str, known: KnownCall | None) -> list[tuple[int, int]]:
        """The positions of the branches of the two policies that can decide one and the same call."""
        olds, news = self.old.choices(tool, known), self.new.choices(tool, known)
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

    def _adds(self, call: Call, cases: list[_Branches], running: list[Answer]) -> StatePair:
        olds, news, difference = [], [], Difference.NONE
        for case, runs_now in zip(cases, running, strict=True):
            old = self._results(self.old, case.old.rule, call, YES if call.ran else NO)
            new = self._results(self.new, case.new.rule, call, runs_now)
            runs_alike = call.ran and runs_now is YES and self._changes.leave_the_same(*case)
            if not (runs_alike and old.has_the_bounds_of(new)):
                difference |= self._difference(old, new)
            olds.append(old)
            news.append(new)
        is_new = call.was_stopped and any(running) and self._is_labelled(call, cases)
        return StatePair(
            self.old.lattice.join(*olds, doubt="selector"),
            self.new.lattice.join(*news, doubt="selector"),
            difference,
            frozenset({(call.tool, call.known)}) if is_new else frozenset(),
        )

    def _is_labelled(self, call: Call, cases: list[_Branches]) -> bool:
        results = [self.old.result(old.rule, call.record) for old, _ in cases if old.rule]
        return any(markings(self.old.lattice, result) for result in results)

    def _difference_between(self, old: State, new: State) -> Difference:
        return difference_between(self.old.lattice, old, new) if self._changes.comparable else Difference.ANY


def _can_be_decided_again(call: Call) -> bool:
    if call.decision is None:
        return call.ran
    return call.has_no_rule or (call.decision in _DECISIONS and call.gaps.issubset(GAPS))


def _rules(evaluator: RecordEvaluator, tool: str, known: KnownCall, annotator: str) -> list[Rule]:
    """The rules with this annotator that may decide the call."""
    rules = [choice.rule for choice in evaluator.choices(tool, known)]
    return [rule for rule in rules if rule and rule.annotator == annotator]


def _result(evaluator: RecordEvaluator, rule: Rule | None, call: Call, runs_now: Answer) -> State:
    lattice = evaluator.lattice
    if runs_now is NO or rule is None or (call.ran and call.succeeded is NO):
        return lattice.top
    result = evaluator.result(rule, call.record)
    if call.succeeded is MAYBE or may_be_softened(evaluator.evaluator, call):
        result = label_in_doubt(lattice, result)
    return result if runs_now is YES else lattice.join(result, lattice.top, doubt="selector")
