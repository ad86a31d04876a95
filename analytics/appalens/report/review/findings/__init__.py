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
class Rule:
    find: Callable[[Facts, Policies], Iterator[Finding]]
    producer: str | None = None  # it runs only if the review has records of this one


RULES = (
    Rule(guards.broken_guards),
    Rule(guards.unusable_guards),
    Rule(edits.opened_flows),
    Rule(edits.mismatches),
    Rule(regressions.regressions),
    Rule(records.doubts),
    Rule(distortions.samples, "appa"),
    Rule(distortions.wrong_clocks),
    Rule(blocks.by_tool, "appa"),
    Rule(blocks.scattered, "appa"),
    Rule(blocks.loops, "appa"),
    Rule(incidents.incidents, "appa"),
    Rule(cohorts.worse_than_the_rest, "appa"),
    Rule(runtime.around_checks, "appa"),
    Rule(runtime.slower_with_depth, "appa"),
    Rule(annotators.answers, "appa"),
    Rule(acp.in_sessions, "acp"),
    Rule(acp_prompts.settled_prompts, "acp"),
    Rule(acp_costs.standing_out, "acp"),
    Rule(awp.in_runs, "awp"),
    Rule(awp_spending.in_workflows, "awp"),
    Rule(awp.unfinished, "awp"),
)


def find(facts: Facts, policies: Policies) -> list[Finding]:
    """Every finding, not yet ranked."""
    rules = [rule for rule in RULES if rule.producer is None or rule.producer in facts.producers]
    return one_per_cause(dated(facts, each) for rule in rules for each in rule.find(facts, policies))
