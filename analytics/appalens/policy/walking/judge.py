"""Evaluates each check of an event log as it is loaded, and holds the answer against the engine's."""

from __future__ import annotations

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import msgspec

from appalens.english import listed
from appalens.errors import InputError
from appalens.ingest.records.judging import CallJudgement, RecordedCall
from appalens.policy.calls import Call, Record
from appalens.policy.evaluation.decisions import GAPS, Branch
from appalens.policy.evaluation.evaluate import Evaluator
from appalens.policy.evaluation.known_calls import Filling, KnownCall, Match, Questions
from appalens.policy.evaluation.recorded import RecordEvaluator
from appalens.policy.loading.load import load_texts
from appalens.policy.model.answers import MAYBE, NO, YES, Answer, agreed
from appalens.policy.model.policy import Policy
from appalens.policy.model.selectors import Selector
from appalens.policy.walking.fidelity import Agreement, fits_annotator, fits_offers, fits_release

_REMEMBERED = 16384


def recorded_policy(text: str) -> Policy | None:
    """The policy in an event log's text, or None if it cannot be read."""
    try:
        return load_texts({"policy": text}, "policy")
    except InputError:
        return None


def judge_of(text: str) -> PolicyJudge | None:
    policy = recorded_policy(text)
    return PolicyJudge(policy) if policy else None


def parse_arguments(text: str) -> Mapping[str, Any] | None:
    try:
        return msgspec.json.decode(text, type=dict[str, Any])
    except (ValueError, RecursionError):
        return None


class Detail(msgspec.Struct, omit_defaults=True):
    """What the store keeps of a call's arguments: how they answer the recorded policy's questions."""

    # Each match has "G3" if `|` is read as "or", else "G2", and the selector's clauses.
    matches: list[tuple[str, tuple[tuple[str, str], ...]]] = []
    fillings: list[tuple[list[str], list[str] | None]] = []

    @classmethod
    def of(cls, call: KnownCall) -> Detail:
        fillings = [(sorted(each.template), each.readers and sorted(each.readers)) for each in call.fillings]
        return cls(
            sorted(
                ("G3" if match.reads_alternatives else "G2", match.selector.clauses) for match in call.matches
            ),
            sorted((template, readers or None) for template, readers in fillings),
        )

    def known(self, tried: frozenset[Selector]) -> KnownCall:
        matches = frozenset(Match(dialect == "G3", Selector(clauses)) for dialect, clauses in self.matches)
        fillings = (
            Filling(frozenset(template), frozenset(readers) if readers else None)
            for template, readers in self.fillings
        )
        return KnownCall(tried, matches, frozenset(fillings))


class PolicyJudge:
    def __init__(self, policy: Policy) -> None:
        self.policy, self.trust_chain = policy, policy.trust_chain
        self._evaluator = RecordEvaluator(Evaluator(policy))
        self._questions = lru_cache(maxsize=_REMEMBERED)(lambda tool: Questions.of(policy, tool))
        self._judgements: dict[tuple[KnownCall | None, RecordedCall], CallJudgement] = {}

    def judge(self, call: RecordedCall) -> CallJudgement:
        key = self._learnt(call.tool, call.arguments), msgspec.structs.replace(call, arguments="")
        judgement = self._judgements.get(key)
        if judgement is None:
            if len(self._judgements) >= _REMEMBERED:
                self._judgements.clear()
            judgement = self._judgements[key] = self._judgement(*key)
        return judgement

    def _learnt(self, tool: str, text: str) -> KnownCall | None:
        """None if the policy asks nothing of the arguments, or they cannot be read."""
        questions = self._questions(tool)
        arguments = None if questions.are_none else parse_arguments(text)
        return None if arguments is None else KnownCall().learning(arguments, questions)

    def _judgement(self, learnt: KnownCall | None, proposal: RecordedCall) -> CallJudgement:
        record = Record(
            proposal.label,
            frozenset(proposal.effects),
            frozenset(proposal.reserved_effects),
            proposal.held,
            proposal.evidence,
            proposal.principal,
            proposal.remedy,
        )
        known = (learnt or KnownCall())._replace(answer=proposal.annotation)
        call = Call(proposal.tool, known=known, record=record)
        branches = self._evaluator.as_recorded(call)
        fits = {branch: _fits(branch, call, proposal) for branch in branches}
        fidelity = Agreement.of(fits.values())
        likely = [branch for branch in branches if fits[branch]] or branches
        rules = {self._evaluator.written(branch.rule) if branch.rule else None for branch in likely}
        rule = rules.pop() if len(rules) == 1 else None
        narrows = agreed(branch.narrows for branch in likely)
        is_wrong = fidelity is Agreement.CONTRADICTED
        return CallJudgement(
            agreement=fidelity.value,
            rule=rule.name if rule else None,
            rule_index=self.policy.rules.index(rule) if rule else None,
            gaps=_gaps(list(likely), was_blocked=not proposal.allowed and not is_wrong),
            narrowing=None if narrows is MAYBE else narrows is YES,
            detail=None if learnt is None else msgspec.json.encode(Detail.of(learnt)).decode(),
            reproduction=self._reproduction(call, proposal, branches) if is_wrong else None,
        )

    def _reproduction(self, call: Call, proposal: RecordedCall, branches: tuple[Branch, ...]) -> str:
        """Made of the policy's own words and of stand-ins, so that it can be shared."""
        lattice = self._evaluator.lattice
        met = [f"the label {lattice.describe(self._evaluator.state(proposal.label).best)}"]
        if proposal.effects:
            met.append(f"the effects {', '.join(sorted(proposal.effects))}")
        if proposal.reserved_effects:
            met.append(f"the running effects {', '.join(sorted(proposal.reserved_effects))}")
        if proposal.held:
            met.append(f"a held label {lattice.describe(self._evaluator.state(proposal.held).best)}")
        if proposal.annotation:
            met.append(f"an answer of {proposal.annotation.annotator}")
        ours = listed(dict.fromkeys(self._prediction(branch, call) for branch in branches), "or")
        return (
            f"{call.tool}, with {listed(met)}: the engine {_decision(proposal)}, but appalens finds {ours}."
        )

    def _prediction(self, branch: Branch, call: Call) -> str:
        if branch.rule is None:
            return "no rule"
        if not fits_annotator(branch, call):
            return f'the rule "{branch.rule.name}", which does not ask that annotator'
        outcomes = [f"the gap {kind}" for kind in GAPS if branch.raises(kind)]
        if branch.invalid:
            outcomes.append("unusable arguments")
        if branch.narrows:
            outcomes.append("a narrowing")
        return f'{listed(outcomes) or "nothing to deny"} under the rule "{branch.rule.name}"'


def _fits(branch: Branch, call: Call, proposal: RecordedCall) -> Answer:
    if branch.refused or not fits_annotator(branch, call):
        return NO
    if proposal.allowed:
        return fits_release(branch, proposal.remedy)
    return fits_offers(branch, proposal.plans, spawn=proposal.spawn)


def _gaps(branches: list[Branch], *, was_blocked: bool) -> tuple[str, ...] | None:
    raised = {kind: agreed(branch.raises(kind) for branch in branches) for kind in GAPS}
    possible = tuple(sorted(kind for kind in GAPS if raised[kind]))
    is_the_only_reason = was_blocked and len(possible) == 1 and not any(each.narrows for each in branches)
    return possible if MAYBE not in raised.values() or is_the_only_reason else None


def _decision(proposal: RecordedCall) -> str:
    if proposal.allowed:
        return "allowed the call"
    offered: set[str] = set()
    for plan in proposal.plans:
        offered.update(f"an approval of {need.kind}" for need in plan.covers)
        if plan.accepts:
            offered.add("a narrowing")
        if plan.input_sanitizer or plan.output_sanitizer:
            offered.add("a sanitizer")
    return f"denied the call and offered {listed(sorted(offered)) or 'no remedy'}"
