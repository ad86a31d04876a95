"""Runs the rules that find what a review reports."""

from __future__ import annotations

from appalens.report.review.facts import Facts
from appalens.report.review.findings import distortions, edits, guards, machines, records, regressions, risks
from appalens.report.review.findings.dating import dated
from appalens.report.review.findings.merging import one_per_cause
from appalens.report.review.findings.rules import FactsRule, FindingRule, PolicyRule, apply
from appalens.report.review.model import Finding
from appalens.report.review.policies import Policies
from appalens.report.review.producers import review_of

# These run whatever the store holds. Each producer lists its own in `producers/`.
SHARED_RULES: tuple[FindingRule, ...] = (
    PolicyRule(guards.guards),
    PolicyRule(machines.differing_policies),
    FactsRule(risks.risks),
    PolicyRule(edits.opened_flows),
    PolicyRule(edits.mismatches),
    PolicyRule(regressions.regressions),
    FactsRule(records.doubts),
    FactsRule(distortions.wrong_clocks),
    FactsRule(distortions.forgotten_that_went_on),
)


def rules_for(facts: Facts) -> list[FindingRule]:
    return [*SHARED_RULES, *(rule for name in facts.producers for rule in review_of(name).rules)]


def find(facts: Facts, policies: Policies) -> list[Finding]:
    """Every finding, not yet ranked."""
    found = (each for rule in rules_for(facts) for each in apply(rule, facts, policies))
    return one_per_cause(dated(facts, each) for each in found)


def notes_on_rules(facts: Facts) -> list[str]:
    """A note for each producer that has no rules, so that its lack of findings does not reassure."""
    reviews = [review_of(name) for name in facts.producers]
    labels = [facts.of(each.name).abilities.label for each in reviews if each.needs_rules and not each.rules]
    return [
        f"The review has no rules of its own for {label}, so it may miss problems there." for label in labels
    ]
