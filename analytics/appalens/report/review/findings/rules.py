"""The two sorts of rule that yield findings."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from appalens.report.review.facts import Facts
from appalens.report.review.model import Finding
from appalens.report.review.policies import Policies


@dataclass(frozen=True)
class FactsRule:
    """One that needs only the store, and so can run on another thread."""

    find: Callable[[Facts], Iterator[Finding]]

    def findings(self, facts: Facts) -> list[Finding]:
        return list(self.find(facts))


@dataclass(frozen=True)
class PolicyRule:
    """One that also reads the policies' texts, or the decisions on them."""

    find: Callable[[Facts, Policies], Iterator[Finding]]


FindingRule = FactsRule | PolicyRule


def apply(rule: FindingRule, facts: Facts, policies: Policies) -> list[Finding]:
    if isinstance(rule, FactsRule):
        return facts.once(rule.findings)
    return list(rule.find(facts, policies))
