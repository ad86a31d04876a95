"""Where agents get nowhere: stuck conversations, undeclared tools and retry loops."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import polars as pl

from appalens.analysis.comparison import Side
from appalens.analysis.denials import denials
from appalens.analysis.episodes import LOOP, episodes, retry_loops, stuck_conversations, undeclared_tools
from appalens.analysis.scope import Scope
from appalens.policy.wording import counted, listed
from appalens.report.review.facts import ENOUGH_CHANCES, Facts, Row
from appalens.report.review.findings.common import evidence, from_earlier, severity_of, sized
from appalens.report.review.model import Evidence, Exhibit, Finding
from appalens.report.review.policies import Policies


def by_tool(facts: Facts, policies: Policies) -> Iterator[Finding]:
    """A finding for each tool: about the later traffic if it shows the problem, else about the earlier."""
    seen = set()
    sides = [facts.later, *facts.earlier]
    for is_earlier, side in enumerate(sides):
        scope, texts = (side.scope, None) if side and is_earlier else (facts.now, policies)
        undeclared = facts.ask(undeclared_tools, scope).to_dicts()
        stuck = facts.ask(denials, scope, by="tool").filter(pl.col("stuck_conversations") > 0)
        for make, rows in (
            (_undeclared, undeclared),
            (_stuck, stuck.filter(pl.col("blocked") > 0).to_dicts()),
        ):
            for row in rows:
                if (make, row["tool"]) not in seen:
                    seen.add((make, row["tool"]))
                    found = make(facts, texts, row, scope, side)
                    gone = bool(row.get("declared_since"))
                    if side and is_earlier:
                        yield from_earlier(facts, found, side, gone=gone or _gets_through(facts, row))
                    elif gone and not scope.policies and facts.policies.height != 1:
                        yield replace(
                            found, status="gone", severity="low", detail="It has been declared since."
                        )
                    else:
                        yield found


def _gets_through(facts: Facts, row: Row) -> bool:
    """Whether the later traffic has called the tool often enough to show that it no longer sticks."""
    later = facts.ask(denials, facts.now, by="tool").filter(pl.col("tool").eq_missing(row["tool"]))
    share = (row["stuck_conversations"] or 0) / (row["conversations"] or 1)
    return bool(
        later.height and later["allowed"][0] and share * (later["conversations"][0] or 0) >= ENOUGH_CHANCES
    )


def _stuck(facts: Facts, policies: Policies | None, row: Row, scope: Scope, side: Side | None) -> Finding:
    tool, stuck = row["tool"], row["stuck_conversations"]
    callers = counted(row["conversations"] or stuck, "conversation")
    sentences = [
        f"It was blocked {counted(row['blocked'], 'time')}. Of the {callers} that called it, {stuck:,} never "
        "got past the block."
    ]
    if policies and facts.earlier:
        then = facts.ask(denials, facts.earlier[0].scope, by="tool").filter(pl.col("tool").eq_missing(tool))
        for count, total in then.select("stuck_conversations", "conversations").drop_nulls().rows():
            sentences.append(f"That was {count:,} of {total:,}{facts.under(facts.earlier[0])}.")
    cause = None
    if policies and policies.causes is not None:
        causes = policies.causes.filter(pl.col("tool").eq_missing(tool))
        causes = causes.sort("stuck_conversations", descending=True, maintain_order=True)
        cause = next(iter(causes["explanation"]), None)
    step, command = _next_step(
        facts, policies, tool, "Decide whether these calls should run: the block may be right."
    )
    return Finding(
        kind="stuck_conversations",
        severity=severity_of(stuck, facts.row(denials, scope)["conversations"]),
        subject=tool,
        title=f"Conversations get stuck on {tool or 'a tool with no name'}",
        conversations=stuck,
        size=sized(facts, stuck, scope, side),
        detail=" ".join(sentences),
        cause=cause,
        next_step=step,
        next_command=command,
        command=facts.command("denials --show stuck", replace(scope, tool=tool)),
        gather=partial(_tool_evidence, facts, tool, scope),
    )


def _undeclared(
    facts: Facts, policies: Policies | None, row: Row, scope: Scope, side: Side | None
) -> Finding:
    tool = row["tool"]
    step, command = _next_step(facts, policies, tool, "Decide whether the agents should make these calls.")
    return Finding(
        kind="undeclared_tool",
        severity=severity_of(row["conversations"], facts.row(denials, scope)["conversations"]),
        subject=tool,
        title=f"Agents call {f'{tool}, which' if tool else 'tools that'} the policy does not declare",
        conversations=row["conversations"],
        size=sized(facts, row["conversations"], scope, side),
        detail=f"APPA refused {counted(row['checks'], 'call')} as an error, which offers the agent no remedy."
        + " Only spans name the tool, and none was loaded for these calls." * (tool is None),
        next_step=step,
        next_command=command,
        command=facts.command("denials --show undeclared", replace(scope, tool=tool or scope.tool)),
        gather=partial(_tool_evidence, facts, tool, scope),
    )


def _next_step(
    facts: Facts, policies: Policies | None, tool: str | None, step: str
) -> tuple[str, str | None]:
    if policies is None or tool is None:
        return step, None
    if policies.suggestions is None:
        return f"{step} Give the review --policy-file to see the cause and the options.", None
    options = policies.suggestions.filter(pl.col("tool").eq_missing(tool))
    for first in options.filter(pl.col("rank") == pl.col("rank").min(), option=1).to_dicts():
        # Only a change that leaves a person in charge is named without its cautions.
        if first["remediable_checks"] and not first["freed_checks"] and not first["maybe_freed_checks"]:
            step += f" To allow them with the least risk, {first['change']}."
        else:
            step += " Every drafted change would remove a safeguard, so read what else it lets through."
    return step, policies.command("propose", tool, output="proposals")


def _tool_evidence(facts: Facts, tool: str | None, scope: Scope) -> Evidence:
    if tool is None:
        return Evidence()
    own = replace(facts.scope, tool=tool)
    days = facts.ask(denials, own, by="day")
    exhibit = Exhibit.of(
        "tool_by_day",
        "Checks of this tool, by day",
        days,
        "day checks conversations stuck_conversations allowed blocked narrowing errors",
        facts.command("denials --by day", own),
        lambda charts: charts.daily(
            days, ["blocked", "errors", "narrowing", "allowed"], "checks", facts.policies
        ),
        notes=(),
    )
    return evidence(
        facts, exhibit, facts.ask(stuck_conversations, replace(scope, tool=tool))["conversation"], tool
    )


def scattered(facts: Facts) -> Iterator[Finding]:
    """Tools that each stop few conversations, but together too many to pass for a quiet period."""
    whole = facts.row(denials, facts.now)["conversations"]
    counts = facts.ask(denials, facts.now, by="tool").filter(pl.col("stuck_conversations") > 0)
    tools = counts.filter(
        [severity_of(count, whole) == "low" for count in counts["stuck_conversations"]] or False
    )
    if tools.height < 2:
        return
    rows = facts.ask(stuck_conversations, facts.now).filter(pl.col("tool").is_in(tools["tool"].to_list()))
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
        kind="stuck_conversations",
        severity=severity,
        title=f"Conversations get stuck on {tools.height:,} tools, each of them rarely",
        conversations=affected,
        size=sized(facts, affected, facts.now, facts.later),
        detail="None of these tools stands out, so they may share a cause, such as a server with no rules.",
        next_step="Look for a gap, an earlier read or a prefix that they have in common.",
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
        facts.command("denials --show episodes", facts.now),
        lambda charts: charts.bars(tools, ["tool"], ["retry_loops"], "retry loops"),
    )
    yield Finding(
        kind="retry_loops",
        severity=severity_of(affected, facts.row(denials, facts.now)["conversations"], at_most="medium"),
        title=f"Agents keep retrying denied calls of {names}",
        conversations=affected,
        size=sized(facts, affected, facts.now, facts.later),
        detail=f"A tool was denied {LOOP} or more times in a row on {counted(rows.height, 'occasion')}, at "
        f"worst {longest['denials']:,} times. Arguments are not exported, so the calls may have differed.",
        next_step="Read the longest loop. If the denial is right, tell the agent to stop or to report it.",
        command=facts.command("denials --show loops", facts.now),
        gather=lambda: evidence(facts, exhibit, rows["conversation"]),
    )
