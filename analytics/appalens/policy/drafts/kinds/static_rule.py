"""Writes down the answer that an annotator has always given for a tool."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import ClassVar

from appalens.english import counted, listed
from appalens.ingest.records.check_values import HIDDEN
from appalens.policy import finding_ids
from appalens.policy.calls import Call
from appalens.policy.comparison.impact import Effect
from appalens.policy.drafts import contracts
from appalens.policy.drafts.applying import NewRule
from appalens.policy.drafts.draft import Draft, Need
from appalens.policy.drafts.option import Option
from appalens.policy.drafts.price import Gain
from appalens.policy.drafts.workbench import Workbench
from appalens.policy.finding_ids import finding_id
from appalens.policy.model.names import is_canonical
from appalens.policy.model.policy import Policy, Rule
from appalens.policy.model.senders import runs_commands, sends_out
from appalens.policy.walking.traffic import Count

FEWEST = Count(checks=10, conversations=2)


class ConstantAnswers(Need):
    """A tool whose annotated calls all got one answer, under one rule."""

    absences: ClassVar = {finding_ids.CONSTANT_ANNOTATOR: "no annotator always answers alike for that tool"}
    gaps = frozenset({finding_ids.CONSTANT_ANNOTATOR})

    def __init__(self, bench: Workbench, tool: str, written: Rule, answered: Rule, count: Count) -> None:
        """`answered` is `written` with the answer in place of its annotator, where a rule can say it."""
        self.bench, self.subject, self.tools, self.count = bench, tool, [tool], count
        self.written, self.answered = written, answered
        self.finding = finding_id(finding_ids.CONSTANT_ANNOTATOR, tool)
        rule = f'the rule "{written.name}" ({written.place})'
        self.evidence = f"The annotator {written.annotator} of {rule} gave the same answer to all {count}."
        self.obstacle = None
        if runs_commands(tool):
            self.obstacle = "The tool runs any command, so the answers so far say nothing of the next."
        elif answered.annotator or HIDDEN in str(contracts.values_of(answered)):
            self.obstacle = "The answer names readers that the policy does not, or says more than a rule can."
        self.advice = self.obstacle or "The annotator costs time, but would notice a call unlike the others."

    @classmethod
    def find(cls, bench: Workbench) -> list[ConstantAnswers]:
        """Those with enough calls, the busiest first. An answer outside the filters counts too."""
        evaluator = bench.past.walker.own
        answers: dict[str, set[object]] = defaultdict(set)
        rules: dict[str, dict[Rule, Rule]] = defaultdict(dict)
        for call in bench.traffic.calls:
            if call.known and call.is_annotated:
                answers[call.tool].add(call.known.answer)
                answered = [branch.rule for branch in evaluator.as_recorded(call) if branch.rule]
                rules[call.tool] |= {evaluator.written(rule): rule for rule in answered}
        found = []
        for tool, count in bench.traffic.count(lambda call: [call.tool] if call.is_annotated else []).items():
            is_enough = count.checks >= FEWEST.checks and count.conversations >= FEWEST.conversations
            if (
                is_enough
                and len(answers[tool]) == len(rules[tool]) == 1
                and all(rule.annotator for rule in rules[tool])
            ):
                found.append(cls(bench, tool, *rules[tool].popitem(), count))
        return sorted(found, key=lambda each: (-each.count.checks, each.subject))

    def gain(self, call: Call, effect: Effect | None, option: Option) -> Gain | None:
        if call.tool != self.subject or not call.is_annotated:
            return None
        rules = [
            rule for rule in option.policy.candidates(call.tool) if rule.selector == self.written.selector
        ]
        return None if any(rule.annotator for rule in rules) else Gain.SPARED


def static_rule(need: ConstantAnswers, policy: Policy) -> Iterator[Draft]:
    tool, written = need.subject, need.written
    if need.obstacle or not is_canonical(tool):
        return
    entry = contracts.entry_of(tool, need.answered)
    yield Draft(
        id=finding_id("static_rule", tool),
        change=f"give {tool} the static rule {contracts.in_words(need.answered)} "
        f"in place of the annotator {written.annotator}",
        caution=f"It rests on {counted(need.count.checks, 'call')}. A call unlike them would no longer be "
        f"looked at: it could {listed(_liberties(policy, need))}.",
        edits=[NewRule(entry)] if written.tool == "*" else contracts.changes(written, need.answered),
        evidence=need.evidence,
        drastic="nothing would look at these calls any more",
    )


def _liberties(policy: Policy, need: ConstantAnswers) -> Iterator[str]:
    requires, delta = need.answered.requires, need.answered.delta
    if not requires.trust:
        yield "run after untrusted content"
    if not requires.contains:
        yield "send private data out" if sends_out(policy, need.subject) else "be given private data"
    if delta.trust in (None, policy.trust_chain[-1]):
        yield "return untrusted text that counts as trusted"
    if not delta.audience:
        yield "return private data that counts as public"
    yield "get by with the same approval" if requires.attention else "do so with nobody's approval"
