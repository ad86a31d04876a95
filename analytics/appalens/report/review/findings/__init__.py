"""The rules that find what a review reports. Declare a kind beside its rule, and list the rule here."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from appalens.report.review.facts import Facts
from appalens.report.review.findings import (
    acp,
    acp_costs,
    acp_prompts,
    annotators,
    awp,
    awp_spending,
    blocks,
    cohorts,
    distortions,
    edits,
    guards,
    incidents,
    records,
    regressions,
    runtime,
)
from appalens.report.review.findings.dating import dated
from appalens.report.review.findings.merging import one_per_cause
from appalens.report.review.model import Finding
from appalens.report.review.policies import Policies


@dataclass(frozen=True)
class FindingRule:
    find: Callable[[Facts, Policies], Iterator[Finding]]
    producer: str | None = None  # it runs only if the review has records of this one


RULES = (
    FindingRule(guards.broken_guards),
    FindingRule(guards.unusable_guards),
    FindingRule(edits.opened_flows),
    FindingRule(edits.mismatches),
    FindingRule(regressions.regressions),
    FindingRule(records.doubts),
    FindingRule(distortions.samples, "appa"),
    FindingRule(distortions.wrong_clocks),
    FindingRule(blocks.by_tool, "appa"),
    FindingRule(blocks.scattered, "appa"),
    FindingRule(blocks.loops, "appa"),
    FindingRule(incidents.incidents, "appa"),
    FindingRule(cohorts.worse_than_the_rest, "appa"),
    FindingRule(runtime.around_checks, "appa"),
    FindingRule(runtime.slower_with_depth, "appa"),
    FindingRule(annotators.answers, "appa"),
    FindingRule(acp.in_sessions, "acp"),
    FindingRule(acp_prompts.settled_prompts, "acp"),
    FindingRule(acp_costs.standing_out, "acp"),
    FindingRule(awp.in_runs, "awp"),
    FindingRule(awp_spending.in_workflows, "awp"),
    FindingRule(awp.unfinished, "awp"),
)


def find(facts: Facts, policies: Policies) -> list[Finding]:
    """Every finding, not yet ranked."""
    rules = [rule for rule in RULES if rule.producer is None or rule.producer in facts.producers]
    return one_per_cause(dated(facts, each) for rule in rules for each in rule.find(facts, policies))


def notes_on_rules(facts: Facts) -> list[str]:
    """So that no finding is not read as no problem."""
    examined = {rule.producer for rule in RULES}
    labels = [facts.of(name).abilities.label for name in facts.producers if name not in examined]
    return [
        f"The review has no rules of its own for {label}, so it may miss problems there." for label in labels
    ]
