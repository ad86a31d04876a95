"""Gives the evaluator what is known of a call: what its arguments say, and what the runtime recorded.

Each recorded fact takes one doubt away: a selector that was tried rules a branch out, a filled placeholder
or an annotator's answer makes a rule static, and a list of members settles a comparison of audiences. With
no record, the answer is the evaluator's own.
"""

from __future__ import annotations

from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from appalens.ingest.records.check_values import Annotation, MembershipEvidence, RecordedLabel
from appalens.policy.calls import Call, Record
from appalens.policy.evaluation.annotations import StaticAnswer, answered
from appalens.policy.evaluation.decisions import Branch, Gap
from appalens.policy.evaluation.evaluate import Evaluator
from appalens.policy.evaluation.known_calls import FitsSchema, KnownCall
from appalens.policy.evaluation.members import ListedDirectory, Spelling
from appalens.policy.evaluation.states import Label, State
from appalens.policy.model.answers import MAYBE, NO, YES, Answer
from appalens.policy.model.audiences import Readers, placeholders
from appalens.policy.model.policy import Delta, Names, Requires, Rule
from appalens.policy.model.releases import Release

_REMEMBERED = 65536


class RuleChoice(NamedTuple):
    release: Release
    rule: Rule | None  # as written; None if the tool is undeclared


class RecordEvaluator:
    """States of two of these can be compared if they share their `spelling`."""

    def __init__(self, evaluator: Evaluator, spelling: Spelling | None = None) -> None:
        self.evaluator, self.policy, self.lattice = evaluator, evaluator.policy, evaluator.lattice
        self.spelling = spelling or Spelling(self.policy)
        self._written = {(rule.place, rule.subject): rule for rule in self.policy.rules}
        remember = lru_cache(maxsize=_REMEMBERED)
        self.state, self._branches = remember(self._state), remember(self._find_branches)
        self.resolved, self.choices = remember(self._resolve), remember(self._choices)
        self._with_members = lru_cache(maxsize=1024)(self._knowing_members)

    def _state(self, label: RecordedLabel | None, effects: Names = frozenset()) -> State:
        """A recorded label and effects. A rank keeps its name, and one that is gone becomes the lowest."""
        chain, label = self.policy.trust_chain, label or RecordedLabel()
        if label.rank is not None:
            trust = chain.index(label.rank) if label.rank in chain else 0
        elif label.trust is not None:
            trust = min(label.trust, len(chain) - 1)
        else:
            trust = len(chain) - 1
        known = Label(trust, self.policy.directory.meet(*map(self.spelling.readers, label.audience)))
        return State(known, known, effects, effects)

    def as_recorded(self, call: Call) -> tuple[Branch, ...]:
        """The branches of a check in the state that it met."""
        assert call.record, "only a record has the state that a call met"
        running = self.state(None, call.record.reserved_effects)
        return self.branches(self.state(call.record.label, call.record.effects), call, running)

    def branches(self, state: State, call: Call, running: State | None = None) -> tuple[Branch, ...]:
        """The ways in which the check can go. `running` has the effects of the calls that have not ended."""
        if call.known is None:
            return self.evaluator.check(state, call.tool).branches
        return self._branches(state, call.tool, call.known, call.record, running or self.lattice.top)

    def _find_branches(
        self, state: State, tool: str, known: KnownCall, record: Record | None, running: State
    ) -> tuple[Branch, ...]:
        call = Call(tool, known=known, record=record)
        return tuple(self._branch(state, call, running, choice) for choice in self.choices(tool, known))

    def _choices(self, tool: str, known: KnownCall | None) -> tuple[RuleChoice, ...]:
        """The rules that may be the first to match the call, in the order of its branches."""
        found = []
        for release in self.policy.releases:
            for rule, named in self.policy.select(tool, None, release):
                fits = known.fits(rule.selector, release) if known and rule else MAYBE
                if fits is not NO:
                    found.append(RuleChoice(release, rule))
                if fits is YES and named is YES:
                    break
        return tuple(found)

    def result(self, rule: Rule, record: Record | None) -> State:
        """What a successful call adds under the rule of one of its branches."""
        return self.lattice.meet(self.lattice.result(rule), self.state(record.held if record else None))

    def unmet(self, gap: Gap, state: State, record: Record | None) -> Answer:
        """Whether `state` fails the requirement behind a gap of this check."""
        return self._evaluator_for(record).unmet(gap.kind, gap.need, state)

    def written(self, rule: Rule) -> Rule:
        """A branch's rule as the policy has it, before the record was put in."""
        return self._written[rule.place, rule.subject]

    def written_gap(self, gap: Gap) -> Gap:
        """A gap in the policy's own words. One that a recorded answer raised is `annotated` and `certain`."""
        rule = self.written(gap.rule)
        if rule is gap.rule:
            return gap
        requires = rule.requires
        if gap.kind == "includes" and requires.contains and not rule.annotator:
            return gap._replace(rule=rule, need=requires.contains)
        own = {"trust_floor": frozenset([requires.trust or ""]), "includes": requires.contains}
        return gap._replace(rule=rule, annotated=bool(rule.annotator) and own.get(gap.kind) != gap.need)

    def _branch(self, state: State, call: Call, running: State, choice: RuleChoice) -> Branch:
        release, rule = choice
        tool, record = call.tool, call.record
        if rule is None:
            return self.evaluator.branch(state, tool, None, None, release)
        try:
            rule = self.resolved(rule, call.known or KnownCall())
        except ValueError as error:
            return Branch(release, rule, state, invalid=str(error))
        lattice = self.lattice
        # A call that is still running rules others out, but does not count as having come first.
        reserved = running._replace(
            effects=running.effects - rule.requires.prior,
            possible_effects=running.possible_effects - rule.requires.prior,
        )
        tested = lattice.meet(state, reserved)
        if record is None or record.held is None:
            return self._evaluator_for(record).branch(tested, tool, None, rule, release)
        # Whether the engine holds the requirements against that label too is not known.
        tested = lattice.join(tested, lattice.meet(tested, self.state(record.held)), doubt="host")
        branch = self._evaluator_for(record).branch(tested, tool, None, rule, release)
        return replace(branch, narrows=lattice.narrows(state, self.result(rule, record)))

    def _evaluator_for(self, record: Record | None) -> Evaluator:
        if record is None or (record.evidence is None and record.principal is None):
            return self.evaluator
        return self._with_members(record.evidence, record.principal)

    def _knowing_members(self, evidence: MembershipEvidence | None, principal: str | None) -> Evaluator:
        directory = ListedDirectory.of(self.policy, self.spelling, evidence, principal)
        return Evaluator(replace(self.policy, directory=directory))

    def _resolve(self, rule: Rule, known: KnownCall) -> Rule:
        """The rule, with the call's values for its placeholders and the answer in place of its annotator."""
        if rule.parameters and (FitsSchema.of(rule), NO) in known.results:
            raise ValueError("the arguments do not fit the rule's parameters")
        audience, contains = self._fill(rule.delta.audience, known), self._fill(rule.requires.contains, known)
        if audience != rule.delta.audience or contains != rule.requires.contains:
            rule = replace(rule, delta=replace(rule.delta, audience=audience))
            rule = replace(rule, requires=replace(rule.requires, contains=contains))
        if known.answer and known.answer.annotator == rule.annotator:
            return self._answered(rule, known.answer, known.trust_chain or self.policy.trust_chain)
        return rule

    def _fill(self, template: Readers | None, known: KnownCall) -> Readers | None:
        readers = known.fill(template) if template and placeholders(template) else None
        return template if readers is None else self.spelling.readers(readers)

    def _answered(self, rule: Rule, answer: Annotation, chain: tuple[str, ...]) -> Rule:
        """`chain` is the one in which the answer's ranks are positions."""
        ranks: dict[int | None, str] = dict(enumerate(chain))
        positions = {answer.delta.trust, answer.forwards.trust, answer.trust_floor}
        has_other_ranks = any(
            ranks.get(at) not in self.policy.trust_chain for at in positions if at is not None
        )
        lists = (answer.delta.audience, answer.forwards.audience, answer.caps)
        if has_other_ranks or any(len(each) > 1 for each in lists) or placeholders(rule.requires.contains):
            return rule  # a static rule cannot say this, so the annotator's bounds stand

        def as_delta(label: RecordedLabel) -> Delta:
            audience = self.spelling.readers(label.audience[0]) if label.audience else None
            return Delta(ranks.get(label.trust), audience)

        requires = Requires(
            trust=ranks.get(answer.trust_floor),
            contains=self.spelling.readers(name for each in answer.includes for name in each),
            within=self.spelling.readers(answer.caps[0]) if answer.caps else None,
            prior=frozenset(answer.prior),
            no_prior=frozenset(answer.no_prior),
            attention=frozenset(answer.attention),
        )
        delta, forwards = as_delta(answer.delta), as_delta(answer.forwards)
        return answered(self.policy, rule, StaticAnswer(delta, requires, forwards, frozenset(answer.emits)))
