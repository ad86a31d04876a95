"""Where agents get nowhere: stuck conversations, undeclared tools and retry loops."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import polars as pl

from appalens.analysis.denials import denials
from appalens.analysis.episodes import LOOP, episodes, retry_loops, stuck_conversations, undeclared_tools
from appalens.analysis.scope import Scope
from appalens.english import counted, listed
from appalens.once import only_once
from appalens.policy import finding_ids
from appalens.policy.calls import SELECTOR_MISS
from appalens.policy.config import Config, DecidedAs
from appalens.policy.finding_ids import finding_id
from appalens.report.review.commands import folder_for
from appalens.report.review.facts import ENOUGH_CHANCES, Facts, Request, Row
from appalens.report.review.findings.common import (
    completed,
    evidence,
    having,
    seen_in,
    severity_of,
    share_of,
    sized,
)
from appalens.report.review.findings.dating import as_gone, from_earlier
from appalens.report.review.memory.decisions import with_decisions
from appalens.report.review.model import Evidence, Exhibit, Finding, Kind, Rank, Seen
from appalens.report.review.policies import Policies
from appalens.report.review.producers import has_records
from appalens.store.database import Database

STUCK = Kind(finding_ids.STUCK, Rank.BLOCKS)
UNDECLARED = Kind(finding_ids.UNDECLARED, Rank.BLOCKS)
SELECTOR_MISSES = Kind(SELECTOR_MISS, Rank.BLOCKS)
RETRY_LOOPS = Kind("retry_loops")


def by_tool(facts: Facts, policies: Policies | None) -> Iterator[Finding]:
    """A finding for each tool: about the later traffic if it shows the problem, else about the earlier."""
    found: dict[str, Finding] = {}
    is_one_policy = bool(facts.now.policies) or facts.policies.height == 1
    for row, finding in _in_scope(facts, policies, facts.now):
        if row.get("declared_since") and not is_one_policy:
            finding = as_gone(finding, "It has been declared since.")
        found[finding.id] = finding
    for side in facts.earlier:
        for row, finding in _in_scope(facts, None, side.scope):
            if finding.id not in found:
                gone = bool(row.get("declared_since")) or _gets_through(facts, row)
                size = replace(finding.size, share=share_of(facts, 0, facts.now))
                found[finding.id] = from_earlier(facts, replace(finding, size=size), side, gone=gone)
    yield from found.values()


@only_once
def settled(facts: Facts) -> dict[str, str]:
    """The ids that are intended or for later and have not come back, each with its verdict and place."""
    decisions, back = facts.request.config.decisions, set()
    standing = [each for each in decisions if each.verdict is not DecidedAs.FIX and not each.has_expired]
    if any(each.finding.startswith((STUCK.name, UNDECLARED.name)) for each in standing):
        if facts.scope.tools:  # a decision measured a share of all conversations, not of one tool's callers
            facts = facts.within(replace(facts.scope, tool=None))
        found = [completed(facts, each) for each in by_tool(facts, None)]
        back = {each.id for each in with_decisions(found, standing, facts.request.previous) if each.came_back}
    return {each.finding: f"{each.verdict} ({each.place})" for each in standing if each.finding not in back}


def settled_in(db: Database, scope: Scope, config: Config) -> dict[str, str]:
    """The decisions that `policy propose` must respect."""
    request = Request(filters={"producer": "appa"}, config=config)
    return settled(Facts(db, request, scope, has_records)) if config.decisions else {}


def _in_scope(facts: Facts, policies: Policies | None, scope: Scope) -> Iterator[tuple[Row, Finding]]:
    """`policies` is None for the traffic of an earlier policy."""
    for row in facts.ask(undeclared_tools, scope).to_dicts():
        yield row, _undeclared(facts, policies, row, scope)
    tools = facts.ask(denials, scope, by="tool")
    for row in tools.filter(pl.col("stuck_conversations") > 0, pl.col("blocked") > 0).to_dicts():
        yield row, _stuck(facts, policies, row, scope)


def _gets_through(facts: Facts, row: Row) -> bool:
    """Whether the later traffic has called the tool often enough to show that it no longer sticks."""
    later = having(facts.ask(denials, facts.now, by="tool"), tool=row["tool"])
    if later.is_empty() or not later["allowed"][0]:
        return False
    share = (row["stuck_conversations"] or 0) / (row["conversations"] or 1)
    return bool(share * (later["conversations"][0] or 0) >= ENOUGH_CHANCES)


def _stuck(facts: Facts, policies: Policies | None, row: Row, scope: Scope) -> Finding:
    """A refusal is the policy working, so only the other conversations make the finding grave."""
    tool, stuck, refused = row["tool"], row["stuck_conversations"], row["refused_conversations"]
    name = tool or "a tool with no name"
    callers = counted(row["conversations"] or stuck, "conversation")
    sentences = [
        f"Calls of it were blocked {counted(row['blocked'], 'time')}. Of the {callers} that called it, "
        f"{stuck:,} never got past a block."
    ]
    size = sized(facts, stuck, scope, cases=row["blocked"])
    if refused:
        sentences.append(f"In {refused:,} of those an approval was refused, which is the policy working.")
        size = replace(size, words=f"{size.words}, {refused:,} of them after a refusal")
    own = replace(scope, tool=tool)
    commands = [facts.command("denials --show stuck", own)]
    if policies and facts.earlier:
        before = facts.earlier[0]
        then = having(facts.ask(denials, before.scope, by="tool"), tool=tool)
        for count, total in then.select("stuck_conversations", "conversations").drop_nulls().rows():
            sentences.append(f"That was {count:,} of {total:,}{facts.under(before)}.")
            commands.append(facts.command("denials", replace(before.scope, tool=tool)))
    gaps = {gap for each in having(facts.query("stuck_tools", scope), tool=tool)["gaps"] for gap in each}
    causes: dict[str, str] = {}
    if policies and policies.causes is not None:
        rows = having(policies.causes, tool=tool)
        rows = rows.sort("stuck_conversations", descending=True, maintain_order=True)
        for gap, summary in rows.select("gap", "summary").rows():
            blocks = having(rows, gap=gap)["checks"].sum()
            if gap in gaps and blocks < row["blocked"]:
                summary = f"The reason for {blocks:,} of the {row['blocked']:,} blocks: {summary}"
            causes[finding_ids.gap_entry(gap)] = summary
        if causes:
            commands.append(policies.command("explain", tool))
    step, command = _next_step(
        policies, STUCK, tool, "Decide whether these calls should run. The block may be right."
    )
    severity, title = severity_of(stuck - refused, facts.conversations(scope)), "Conversations {} stuck on"
    if refused == stuck:
        severity, title = "low", "Conversations {} refused approval for"
        step, command = "None: the block did its job.", None
    return Finding(
        kind=STUCK,
        subject=tool,
        severity=severity,
        title=f"{title.format('get')} {name}",
        past_title=f"{title.format('got')} {name}",
        size=size,
        seen=seen_in(having(facts.query("stuck_tools", facts.scope), tool=tool)),
        meaning=frozenset(map(finding_ids.gap_entry, gaps)),
        detail=" ".join(sentences),
        cause=next(iter(causes.values()), None),
        causes=causes,
        next_step=step,
        next_command=command,
        command=facts.command("denials", own),
        more_commands=commands,
        gather=partial(_tool_evidence, facts, tool, scope),
    )


def _undeclared(facts: Facts, policies: Policies | None, row: Row, scope: Scope) -> Finding:
    tool = row["tool"]
    step, command = _next_step(
        policies, UNDECLARED, tool, "Decide whether the agents should make these calls."
    )
    detail = (
        f"APPA refused {counted(row['checks'], 'call')} with an error, and the agent had no way to go on."
    )
    if tool is None:
        detail += " Only spans name the tool, and none was loaded for these calls."
    called = "tools that" if tool is None else f"{tool}, which"
    return Finding(
        kind=UNDECLARED,
        subject=tool,
        severity=severity_of(row["conversations"], facts.conversations(scope)),
        title=f"Agents call {called} the policy does not declare",
        past_title=f"Agents called {called} the policy did not declare",
        size=sized(facts, row["conversations"], scope, cases=row["checks"]),
        seen=seen_in(having(facts.ask(undeclared_tools), tool=tool)),
        detail=detail,
        next_step=step,
        next_command=command,
        command=facts.command("denials --show undeclared", replace(scope, tool=tool or scope.tool)),
        gather=partial(_tool_evidence, facts, tool, scope),
    )


def selector_misses(facts: Facts, policies: Policies) -> Iterator[Finding]:
    """The runtime denies such calls with no gap, so only the policy's text shows why."""
    if policies.causes is None or (scope := policies.scope) is None:
        return
    for row in having(policies.causes, gap=SELECTOR_MISS).to_dicts():
        tool, match = row["tool"], "match" if row["certainty"] == "certain" else "may match"
        yield Finding(
            kind=SELECTOR_MISSES,
            subject=tool,
            severity=severity_of(row["conversations"], facts.conversations(scope)),
            title=f"Calls of {tool} {match} none of its selectors",
            past_title=f"Calls of {tool} matched none of its selectors",
            size=sized(facts, row["conversations"], scope, cases=row["checks"]),
            seen=facts.period(replace(scope, tool=tool)),
            detail=f"APPA denied {counted(row['checks'], 'call')}, and offered the agent no remedy.",
            cause=row["summary"],
            next_step="If these calls should run, give them a selector, or the tool a last rule with none.",
            command=policies.command("explain", tool),
            gather=partial(_tool_evidence, facts, tool, scope),
        )


def _next_step(policies: Policies | None, kind: Kind, tool: str | None, step: str) -> tuple[str, str | None]:
    if policies is None or tool is None:
        return step, None
    if finding_id(kind.name, tool) in settled(policies.facts):
        return "None, while the decision on it holds.", None
    if policies.current is None:
        return f"{step} Give the review --policy-file to see the cause and an edit.", None
    return step, policies.command("propose", tool, output=folder_for("proposals", tool))


def _tool_evidence(facts: Facts, tool: str | None, scope: Scope) -> Evidence:
    if tool is None:
        return Evidence()
    own = replace(facts.scope, tool=tool)
    days = facts.ask(denials, own, by="day")
    exhibit = Exhibit.of(
        "tool_by_day",
        "Calls of this tool, by day",
        days,
        "day checks conversations stuck_conversations allowed blocked narrowing errors",
        facts.command("denials --by day --wide", own),
        lambda charts: charts.daily(
            days, ["blocked", "errors", "narrowing", "allowed"], "checks", facts.policies
        ),
        notes=(),
    )
    stuck = facts.ask(stuck_conversations, replace(scope, tool=tool))
    unrefused_first = stuck.sort(pl.col("refused_by").is_not_null(), maintain_order=True)
    return evidence(facts, exhibit, unrefused_first["conversation"], tool)


def scattered(facts: Facts) -> Iterator[Finding]:
    """Tools that each stop few conversations, but together too many to pass for a quiet period."""
    whole = facts.conversations(facts.now)
    unrefused = pl.col("stuck_conversations") - pl.col("refused_conversations")
    counts = facts.ask(denials, facts.now, by="tool").filter(unrefused > 0)
    is_rare = [
        severity_of(count, whole) == "low" and finding_id(STUCK.name, tool) not in settled(facts)
        for tool, count in counts.select("tool", "stuck_conversations").rows()
    ]
    tools = counts.filter(pl.Series(is_rare, dtype=pl.Boolean))
    if tools.height < 2:
        return
    is_counted = pl.col("tool").is_in(tools["tool"].to_list()) & pl.col("refused_by").is_null()
    rows = facts.ask(stuck_conversations, facts.now).filter(is_counted)
    affected = rows["conversation"].n_unique()
    if (severity := severity_of(affected, whole)) == "low":
        return
    exhibit = Exhibit.of(
        "stuck_by_tool",
        "Stuck conversations, by tool",
        tools,
        "tool conversations stuck_conversations blocked errors",
        facts.command("denials --by tool", facts.now),
        lambda charts: charts.bars(tools, ["tool"], ["stuck_conversations"], "stuck conversations"),
    )
    yield Finding(
        kind=STUCK,
        about="scattered_blocks",
        severity=severity,
        title=f"Conversations get stuck on {tools.height:,} tools, each of them rarely",
        past_title=f"Conversations got stuck on {tools.height:,} tools, each of them rarely",
        size=sized(facts, affected, facts.now),
        seen=seen_in(rows),
        detail="None of these tools stands out, so they may share a cause, such as a server with no rules.",
        next_step="Look for a reason, an earlier read or a server that they have in common.",
        command=facts.command("denials --show stuck", facts.now),
        gather=lambda: evidence(facts, exhibit, rows["conversation"]),
    )


def loops(facts: Facts) -> Iterator[Finding]:
    rows = facts.ask(retry_loops, facts.now)
    if rows.is_empty():
        return
    tools = facts.ask(episodes, facts.now).filter(pl.col("retry_loops") > 0)
    tools = tools.sort("retry_loops", descending=True, maintain_order=True)
    affected, longest = rows["conversation"].n_unique(), rows.row(0, named=True)
    names = listed(tools["tool"].fill_null("unnamed tools"), most=2)
    exhibit = Exhibit.of(
        "retry_loops",
        "Retry loops, by tool",
        tools,
        "tool retry_loops most_denials episodes unresolved",
        facts.command("denials --show episodes --wide", facts.now),
        lambda charts: charts.bars(tools, ["tool"], ["retry_loops"], "retry loops"),
    )
    yield Finding(
        kind=RETRY_LOOPS,
        severity=severity_of(affected, facts.conversations(facts.now), at_most="medium"),
        title=f"Agents keep retrying denied calls of {names}",
        past_title=f"Agents kept retrying denied calls of {names}",
        size=sized(facts, affected, facts.now, cases=rows.height),
        seen=Seen.over(facts.ask(retry_loops)["time"]),
        meaning=frozenset(tools["tool"].drop_nulls()),
        detail=f"A tool was denied {LOOP} or more times in a row on {counted(rows.height, 'occasion')}, at "
        f"worst {longest['denials']:,} times. The calls may have differed in their arguments.",
        next_step="Read the longest loop. If the denial is right, tell the agent to stop or to report it.",
        command=facts.command("denials --show loops", facts.now),
        gather=lambda: evidence(facts, exhibit, rows["conversation"]),
    )
