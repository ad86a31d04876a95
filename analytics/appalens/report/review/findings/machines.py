"""Machines that run another policy than most of the team does."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import polars as pl

from appalens.analysis.deployments import History
from appalens.english import counted, listed
from appalens.policy.comparison import diff
from appalens.policy.comparison.changes import CheckChange
from appalens.policy.comparison.impact import Impact, compare
from appalens.policy.finding_ids import finding_id
from appalens.report.review.facts import Facts
from appalens.report.review.findings.common import evidence
from appalens.report.review.model import Exhibit, Finding, Kind, Rank, Size
from appalens.report.review.policies import Policies, Ran, Text
from appalens.report.values import short_policy

DIFFERING_POLICY = Kind("differing_policy", Rank.OPENED_FLOWS, is_security=True)


def differing_policies(facts: Facts, policies: Policies) -> Iterator[Finding]:
    """The runtimes for Claude Code, Codex and OpenCode are each compared with their like."""
    by_program: dict[str | None, list[Ran]] = defaultdict(list)
    for policy, deployments in facts.ask(History).running().items():
        places = [each.on for each in deployments if each.on and each.machine]
        ran = next((ran for ran in policies.ran if set(ran.scope.policies or ()) & set(policy.ids)), None)
        for program in dict.fromkeys(place.program for place in places):
            machines = sorted(str(place.machine) for place in places if place.program == program)
            if ran:
                by_program[program].append(replace(ran, machines=machines))
    for running in by_program.values():
        yield from _among(facts, policies, running)


def _among(facts: Facts, policies: Policies, running: list[Ran]) -> Iterator[Finding]:
    """A finding for each policy but the team's, which is the one that most machines run."""
    running.sort(key=lambda ran: -len(ran.machines))
    if len(running) < 2:
        return
    # Where as many machines run each of two policies, the looser one is what to look at.
    if len(running[0].machines) == len(running[1].machines) and _only_tightens(*running[:2]):
        running[:2] = running[1], running[0]
    team, *others = running
    for other in others:
        if team.text and other.text:
            impact = compare(team.text.policy, other.text.policy)
            if impact.changes:
                yield _explained(facts, policies, _plain(facts, team, other), (team.text, other.text), impact)
        elif all(_is_a_hash(ran) for ran in (team, other)):  # other ids say nothing across machines
            yield _plain(facts, team, other)


def _only_tightens(team: Ran, other: Ran) -> bool:
    if not (team.text and other.text):
        return False
    return set(diff.table(compare(team.text.policy, other.text.policy).changes)["direction"]) == {"tightens"}


def _is_a_hash(ran: Ran) -> bool:
    return all(short_policy(policy_id) != policy_id for policy_id in ran.scope.policies or ())


def _plain(facts: Facts, team: Ran, other: Ran) -> Finding:
    """What can be said without the two texts."""
    runs = "runs" if len(other.machines) == 1 else "run"
    return Finding(
        kind=DIFFERING_POLICY,
        about=finding_id(DIFFERING_POLICY.name, other.word),
        subject=listed(other.machines),
        severity="medium",
        title=f"{listed(other.machines, most=3)} {runs} a policy that differs from the team's",
        seen=facts.period(other.scope),
        meaning=frozenset(f"the machine {name}" for name in other.machines),
        detail=f"It is {other.word}, and the team's is {team.words}. What the difference opens is unknown.",
        next_step="Give both texts with `appalens policy add`, or load the machines' appa.db.",
        command=facts.command("status"),
    )


def _explained(
    facts: Facts, policies: Policies, plain: Finding, texts: tuple[Text, Text], impact: Impact
) -> Finding:
    team, own = texts
    edits = diff.table(impact.changes)
    looser = edits.filter(pl.col("direction") != "tightens")
    shown = (looser if looser.height else edits).head(3).rows(named=True)
    finding = replace(
        plain,
        meaning=plain.meaning | {f"{edit['change']} (diff row {edit['id']})" for edit in looser.to_dicts()},
        cause=" ".join(f"{edit['subject']}: {edit['change']}." for edit in shown),
        next_step="Find out why. Then put the team's policy back there, or bring the edit to the team's.",
        command=policies.diff_command(team, own),
    )
    if looser.is_empty():
        return replace(finding, severity="low", detail="It is only stricter than the team's.")

    opens = "No flow is known to open, but it loosens or may loosen the team's rules."
    if flows := list(dict.fromkeys(map(str, impact.flows))):
        opens = f"The difference opens {listed(flows, most=3)}."
    changes = policies.simulation(own, team).changes.filter(was="allowed")
    ran = changes.filter(change=CheckChange.NOW_BLOCKED.value)
    in_doubt = changes.filter(
        pl.col("change").is_in([CheckChange.MAYBE_BLOCKED.value, CheckChange.UNKNOWN.value])
    )
    doubts = f" {counted(sum(in_doubt['checks']), 'call')} could not be judged." if in_doubt.height else ""
    if ran.is_empty():
        return replace(finding, detail=f"{opens} No call is known to have run because of it.{doubts}")

    command = policies.simulate_command(own, team)
    calls = (f"{counted(row['checks'], 'call')} of {row['tool']}" for row in ran.to_dicts())
    conversations = max(ran["conversations"].to_list())
    title = "Calls that the team's policy would have blocked"
    exhibit = Exhibit.of("ran_by_difference", title, ran, "tool checks conversations", command)
    return replace(
        finding,
        severity="high",
        size=Size(
            ("at least " if ran.height > 1 else "") + counted(conversations, "conversation"), conversations
        ),
        detail=f"{opens} Because of it, {listed(calls, most=3)} ran that the team's policy would have "
        f"blocked or held for approval.{doubts}",
        command=command,
        more_commands=[finding.command],
        gather=partial(evidence, facts, exhibit),
    )
