"""Applies every rule, and ranks what they find."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from appalens.report.review.facts import Facts
from appalens.report.review.findings import agents, blocks, changes, records, runtime
from appalens.report.review.model import Finding
from appalens.report.review.policies import Policies

TOP, MOST_LISTED, MOST_OF_A_KIND = 5, 30, 8

# Within a severity, findings rank by these groups, then by their conversations.
SECURITY = ("broken_chain", "rewritten_chain", "opened_flow", "security_event", "loosened_rule")
_DOUBTS = ("policy_mismatch", "missing_telemetry", "rejected_records", "lower_trust")
_BLOCKS = ("regression", "stuck_conversations", "undeclared_tool")
_SEVERITIES = ("high", "medium", "low")


class Ranked(NamedTuple):
    top: list[Finding]
    more: list[Finding]
    unlisted: int


def find(facts: Facts, policies: Policies) -> Ranked:
    top, more, unlisted = rank(list(_all(facts, policies)))
    return Ranked([replace(each, evidence=each.gather()) for each in top], more, unlisted)


def _all(facts: Facts, policies: Policies) -> Iterator[Finding]:
    yield from changes.opened_flows(facts, policies)
    yield from changes.mismatches(facts, policies)
    yield from changes.regressions(facts)
    yield from records.doubts(facts)
    if "appa" in facts.producers:
        yield from blocks.by_tool(facts, policies)
        yield from blocks.scattered(facts)
        yield from blocks.loops(facts)
        yield from runtime.around_checks(facts)
    if "acp" in facts.producers:
        yield from agents.in_sessions(facts)
    if "awp" in facts.producers:
        yield from agents.in_runs(facts)


def rank(findings: list[Finding]) -> Ranked:
    """The top holds nothing minor or gone. Neither security nor one kind can crowd out the rest."""
    ordered = sorted(findings, key=_weight)
    pressing = [n for n, each in enumerate(ordered) if each.severity != "low"]
    places = _places_in_kind(ordered)
    first_other = [n for n in pressing if ordered[n].kind not in SECURITY][:1]
    reserved = [n for n in pressing if ordered[n].kind in SECURITY and places[n] == 1][: TOP - 1]
    varied = [n for n in pressing if places[n] <= (3 if ordered[n].kind in SECURITY else 2)]
    top = sorted(list(dict.fromkeys([*reserved, *first_other, *varied, *pressing]))[:TOP])
    rest = [n for n in range(len(ordered)) if n not in top]
    by_need = sorted(rest, key=lambda n: (places[n] > MOST_OF_A_KIND, n))
    listed = sorted(by_need[:MOST_LISTED])
    return Ranked([ordered[n] for n in top], [ordered[n] for n in listed], len(rest) - len(listed))


def _weight(finding: Finding) -> tuple[object, ...]:
    groups = (SECURITY[:2], SECURITY[2:3], _DOUBTS, _BLOCKS, SECURITY[3:])
    group = next((n for n, kinds in enumerate(groups) if finding.kind in kinds), len(groups))
    severity = _SEVERITIES.index(finding.severity)
    return finding.status == "gone", severity, group, -(finding.conversations or 0), finding.title


def _places_in_kind(findings: list[Finding]) -> list[int]:
    seen = Counter[tuple[str, str]]()
    places = []
    for each in findings:
        seen[each.kind, each.status] += 1
        places.append(seen[each.kind, each.status])
    return places
