"""The sessions and agents under acp-runtime whose cost per turn stands out."""

from __future__ import annotations

from collections.abc import Iterator

import polars as pl

from appalens.analysis.sessions import sessions
from appalens.english import counted, listed
from appalens.report.review.facts import Facts
from appalens.report.review.findings.common import evidence, seen_in
from appalens.report.review.model import Evidence, Exhibit, Finding, Kind, Rank
from appalens.report.review.producers.acp.findings import sessions_size
from appalens.report.values import dollars

COSTLY_SESSIONS = Kind("costly_sessions", Rank.WASTE)
COSTLY_AGENT = Kind("costly_agent", Rank.WASTE)

NOTABLE_COST_SHARE = 0.05

_COLUMNS = "session_id turns_with_cost cost_usd cost_per_turn_usd usual_cost_per_turn_usd tokens_per_turn"


def standing_out(facts: Facts) -> Iterator[Finding]:
    every = facts.ask(sessions, facts.of("acp"), by="cost")
    for own in every.filter("stands_out").partition_by("agent_type"):
        yield _costly_sessions(facts, own, every)
    for own in every.filter("agent_stands_out").partition_by("agent_type"):
        yield _costly_agent(facts, own, every)


def _costly_sessions(facts: Facts, own: pl.DataFrame, every: pl.DataFrame) -> Finding:
    dearest = own.row(0, named=True)
    agent = dearest["agent_type"] or "an unknown agent"
    return Finding(
        kind=COSTLY_SESSIONS,
        subject=dearest["agent_type"],
        severity="medium" if _is_notable(own, every) else "low",
        title=f"{counted(own.height, 'session')} of {agent} cost up to "
        f"{dollars(dearest['cost_per_turn_usd'])} a turn, far more than its others",
        size=sessions_size(facts, own.height),
        seen=seen_in(own),
        meaning=frozenset(own["session_id"]),
        detail=f"Session {dearest['session_id']} cost {dollars(dearest['cost_usd'])}, or "
        f"{dollars(dearest['cost_per_turn_usd'])} a turn. The agent's median is "
        f"{dollars(dearest['usual_cost_per_turn_usd'])} a turn.",
        next_step="See what filled its context, such as a large file or a long history.",
        command=_command(facts),
        gather=lambda: _evidence(facts, own),
    )


def _costly_agent(facts: Facts, own: pl.DataFrame, every: pl.DataFrame) -> Finding:
    agent, usual = own.select("agent_type", "usual_cost_per_turn_usd").row(0)
    medians = every.select("agent_type", "usual_cost_per_turn_usd").drop_nulls().unique()
    others = medians.filter(pl.col("agent_type") != agent).sort("usual_cost_per_turn_usd", "agent_type")
    theirs = listed(f"{dollars(cost)} for {name}" for name, cost in others.rows())
    return Finding(
        kind=COSTLY_AGENT,
        subject=agent,
        severity="medium" if _is_notable(own, every) else "low",
        title=f"The agent {agent} costs {dollars(usual)} a turn, more than the others",
        size=sessions_size(facts, own.height),
        seen=seen_in(own),
        detail=f"Its median session costs {dollars(usual)} a turn, against "
        f"{theirs or 'less for unnamed agents'}. It may be given harder work.",
        next_step="See whether it uses more tokens or dearer ones, and whether fewer of its turns fail.",
        next_command=facts.command("compare", facts.scope, after=f"agent={agent}"),
        command=_command(facts),
        gather=lambda: _evidence(facts, own),
    )


def _is_notable(own: pl.DataFrame, every: pl.DataFrame) -> bool:
    return float(own["cost_usd"].sum()) >= NOTABLE_COST_SHARE * float(every["cost_usd"].sum())


def _command(facts: Facts) -> str:
    return facts.command("sessions --by cost", facts.scope)


def _evidence(facts: Facts, own: pl.DataFrame) -> Evidence:
    exhibit = Exhibit.of("session_costs", "The sessions", own, _COLUMNS, _command(facts))
    return evidence(facts, exhibit, own["session_id"])
