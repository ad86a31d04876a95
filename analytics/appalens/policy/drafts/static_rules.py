"""Drafts that write down the answer which an annotator has always given for a tool."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from appalens.ingest.records.check_values import HIDDEN
from appalens.policy.calls import Call
from appalens.policy.drafts.applying import Fix, RuleChange
from appalens.policy.drafts.edit import literal, with_value
from appalens.policy.drafts.fixes import REQUIREMENT_KEYS
from appalens.policy.evaluation.recorded import RecordEvaluator
from appalens.policy.model.policy import Policy, Rule
from appalens.policy.model.senders import runs_commands, sends_out
from appalens.policy.walking.past import Past
from appalens.policy.walking.traffic import Count
from appalens.policy.wording import counted, listed

KIND = "static_rule"
FEWEST = Count(checks=10, conversations=2)


class Unvarying(NamedTuple):
    """A tool whose annotated calls all got one answer, under one rule."""

    tool: str
    written: Rule
    answered: Rule  # `written`, with the answer in place of its annotator where a rule can say it
    calls: Count

    @property
    def evidence(self) -> str:
        rule = f'the rule "{self.written.name}" ({self.written.place})'
        return f"The annotator {self.written.annotator} of {rule} gave the same answer to all {self.calls}."

    @property
    def obstacle(self) -> str | None:
        if runs_commands(self.tool):
            return "The tool runs any command, so the answers so far say nothing of the next."
        if self.answered.annotator or HIDDEN in str(_contract(self.answered)):
            return "The answer names readers that the policy does not, or says more than a static rule can."
        return None


def unvarying(past: Past) -> list[Unvarying]:
    """Those with enough calls behind them, the busiest first. An answer outside the filters counts too."""
    evaluator, traffic = past.walker.own, past.traffic
    answers: dict[str, set[object]] = defaultdict(set)
    rules: dict[str, dict[Rule | None, Rule | None]] = defaultdict(dict)
    for call in traffic.calls:
        if call.known and call.is_annotated:
            answers[call.tool].add(call.known.answer)
            for branch in evaluator.as_recorded(call):
                rules[call.tool][branch.rule and evaluator.written(branch.rule)] = branch.rule
    found = []
    for tool, count in traffic.count(lambda call: [call.tool] if call.is_annotated else []).items():
        rules[tool].pop(None, None)  # a generation that has no rule for the call is not the one that ran
        is_enough = count.checks >= FEWEST.checks and count.conversations >= FEWEST.conversations
        if is_enough and len(answers[tool]) == len(rules[tool]) == 1:
            [(written, answered)] = rules[tool].items()
            if written and written.annotator and answered:
                found.append(Unvarying(tool, written, answered, count))
    return sorted(found, key=lambda each: (-each.calls.checks, each.tool))


def is_spared(candidate: RecordEvaluator, call: Call) -> bool:
    """Whether no annotator would be asked about this recorded call any more."""
    choices = candidate.choices(call.tool, call.known)
    return not any(choice.rule and choice.rule.annotator for choice in choices)


def fix_for(policy: Policy, case: Unvarying) -> Fix:
    contract = _contract(case.answered)
    keys = ", ".join(f"{key} = {literal(value)}" for key, value in contract.items())
    change = f"give {case.tool} the static rule {keys} in place of the annotator {case.written.annotator}"
    caution = (
        f"It rests on {counted(case.calls.checks, 'call')}. A call unlike them would no longer be looked at: "
        f"it could {listed(_liberties(policy, case))}."
    )
    if case.written.tool == "*":
        return Fix(KIND, change, caution, declares={"name": case.tool, **contract})
    edits = [RuleChange(case.written, (key,), value) for key, value in contract.items()]
    return Fix(KIND, change, caution, [*edits, RuleChange(case.written, ("annotator",), None)])


def _liberties(policy: Policy, case: Unvarying) -> Iterator[str]:
    requires, delta = case.answered.requires, case.answered.delta
    if not requires.trust:
        yield "run after untrusted content"
    if not requires.contains:
        yield "send private data out" if sends_out(policy, case.tool) else "be given private data"
    if delta.trust in (None, policy.trust_chain[-1]):
        yield "return untrusted text that counts as trusted"
    if not delta.audience:
        yield "return private data that counts as public"
    if not requires.attention:
        yield "do so with nobody's approval"
    else:
        yield "get by with the same approval"


def _contract(rule: Rule) -> dict[str, Any]:
    """The keys of a static rule, as a policy writes them."""
    requires = rule.requires
    values = {
        REQUIREMENT_KEYS["trust_floor"]: requires.trust,
        REQUIREMENT_KEYS["includes"]: requires.contains,
        REQUIREMENT_KEYS["cap"]: requires.within,
        REQUIREMENT_KEYS["prior"]: requires.prior or None,
        REQUIREMENT_KEYS["no_prior"]: requires.no_prior or None,
        REQUIREMENT_KEYS["attention"]: requires.attention or None,
        ("delta", "trust"): rule.delta.trust,
        ("delta", "audience"): rule.delta.audience,
        ("forwards", "trust"): rule.forwards.trust,
        ("forwards", "audience"): rule.forwards.audience,
        ("effects",): rule.effects or None,
    }
    contract: dict[str, Any] = {}
    for keys, value in values.items():
        if value is not None:
            contract = with_value(contract, keys, value if isinstance(value, str) else sorted(value))
    return {**contract, "delta": contract.get("delta", {})}
