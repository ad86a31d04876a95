"""What approvals cost people: how many they are asked for, and the tools that they approve every time."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from appalens.analysis.runtime import approvals
from appalens.english import counted
from appalens.policy import finding_ids
from appalens.report.review.facts import Facts, Row
from appalens.report.review.findings.common import evidence, having, severity_of, sized
from appalens.report.review.model import Evidence, Exhibit, Finding, Kind, Rank, Seen
from appalens.report.review.policies import Policies
from appalens.report.values import duration, number

APPROVALS = Kind("approvals", Rank.WASTE)
ALWAYS_APPROVED = Kind(finding_ids.ALWAYS_APPROVED, Rank.WASTE)

FEWEST_REQUESTS, FEWEST_CONVERSATIONS = 10, 3
MANY_PER_CONVERSATION = 1


def asked_of_people(facts: Facts, policies: Policies) -> Iterator[Finding]:
    for total in facts.ask(approvals, facts.now, by="authority").to_dicts():
        if total["asked"] < FEWEST_REQUESTS or _is_a_program(total["authority"], policies):
            continue
        tools = having(facts.ask(approvals, facts.now, by="authority,tool"), authority=total["authority"])
        yield _cost(facts, total, tools.row(0, named=True))
        for row in tools.drop_nulls(["tool", "conversations"]).filter(refused=0).to_dicts():
            if row["approved"] >= FEWEST_REQUESTS and row["conversations"] >= FEWEST_CONVERSATIONS:
                yield _always_approved(facts, policies, row)


def _is_a_program(name: str, policies: Policies) -> bool:
    """Only the policy's text tells. An authority behind a URL or a command may well be a person."""
    policy = policies.new.policy if policies.new else None
    if policy is None or name not in policy.authorities:
        return False
    return policy.authorities[name].builtin not in (None, "hitl")


def _cost(facts: Facts, row: Row, most_asked: Row) -> Finding:
    title = f"The approver “{row['authority']}” was asked for {counted(row['asked'], 'approval')}"
    if row["per_conversation"] is not None:
        title += f", {number(row['per_conversation'])} per conversation"
    sentences = [f"It approved {row['approved']:,} and refused {row['refused']:,}."]
    if row["wait_total_s"] is not None:
        sentences.append(f"Agents waited {duration(row['wait_total_s'])} in all.")
    if most_asked["tool"] is not None:
        sentences.append(f"The most, {most_asked['asked']:,}, were for {most_asked['tool']}.")
    return Finding(
        kind=APPROVALS,
        subject=row["authority"],
        severity="medium" if (row["per_conversation"] or 0) >= MANY_PER_CONVERSATION else "low",
        title=title,
        size=sized(facts, row["conversations"], facts.now, cases=row["asked"]),
        seen=Seen(row["first_time"], row["last_time"]),
        detail=" ".join(sentences),
        next_step="People who are asked often stop reading. To ask less, begin with the tools that are "
        "approved every time, and keep asking where people refuse.",
        command=facts.command("remedies --approvals --by authority", facts.now),
        more_commands=[_by_tool_command(facts)],
        gather=partial(_evidence, facts, row["authority"], None),
    )


def _always_approved(facts: Facts, policies: Policies, row: Row) -> Finding:
    tool, approved = row["tool"], row["approved"]
    return Finding(
        kind=ALWAYS_APPROVED,
        subject=tool,
        severity=severity_of(row["conversations"], facts.conversations(facts.now), at_most="medium"),
        title=f"{tool} is approved every time: {approved:,} of {approved:,} answers",
        size=sized(facts, row["conversations"], facts.now, cases=approved),
        seen=Seen(row["first_time"], row["last_time"]),
        detail=f"{row['authority']} has refused none of these calls. Either the question is needless, or it "
        "is answered without a look.",
        next_step="See why the calls need approval. If they are safe, give just those a rule of their own.",
        next_command=policies.command("explain", tool) if policies.current else None,
        command=_by_tool_command(facts),
        gather=partial(_evidence, facts, row["authority"], tool),
    )


def _by_tool_command(facts: Facts) -> str:
    return facts.command("remedies --approvals --by authority,tool", facts.now)


def _evidence(facts: Facts, authority: str, tool: str | None) -> Evidence:
    tools = having(facts.ask(approvals, facts.now, by="authority,tool"), authority=authority)
    exhibit = Exhibit.of(
        "approvals",
        "Approvals, by tool",
        tools,
        "tool asked approved refused no_answer conversations wait_p50_s",
        _by_tool_command(facts),
        lambda charts: charts.bars(tools, ["tool"], ["approved", "refused"], "approvals"),
    )
    own = replace(facts.now, tool=tool or facts.now.tool)
    asking = having(facts.ask(approvals, own, by="authority,conversation"), authority=authority)
    return evidence(facts, exhibit, asking["conversation"], tool)
