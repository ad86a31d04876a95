"""Findings in acp-runtime's sessions."""

from __future__ import annotations

from collections.abc import Iterator

import polars as pl

from appalens.analysis.sessions import sessions
from appalens.analysis.stats.shares import AffectedShare
from appalens.english import counted, listed
from appalens.report.review.facts import Facts, Row
from appalens.report.review.findings.common import evidence, seen_in, severity_of
from appalens.report.review.model import Evidence, Finding, Kind, Severity, Size
from appalens.report.review.producers.acp.views import sessions_exhibit

FAILED_TURNS = Kind("failed_turns")
FAILED_OPENS = Kind("failed_opens")

MANY_REFUSED = 0.25  # of all turns


def sessions_size(facts: Facts, affected: int, *, cases: int | None = None) -> Size:
    total = facts.row(sessions, facts.of("acp"), by="total")
    share = AffectedShare(affected, total["sessions"], total["first_time"])
    command = facts.command("sessions --by total", facts.scope)
    return Size(f"{affected:,} of {counted(share.among, 'session')}", affected, share, cases, command)


def failed_turns(facts: Facts) -> Iterator[Finding]:
    scope = facts.of("acp")
    each = facts.ask(sessions, scope, by="session")
    failing = each.filter(pl.col("turns_failed") > 0)
    failing = failing.sort("turns_failed", descending=True, maintain_order=True)
    if failing.is_empty():
        return
    total = facts.row(sessions, scope, by="total")
    yield Finding(
        kind=FAILED_TURNS,
        severity=_severity(total),
        title=f"{total['turns_failed']:,} of {counted(total['turns'], 'ACP turn')} failed",
        size=sessions_size(facts, failing.height),
        seen=seen_in(failing),
        detail=f"{total['turns_failed_by_denial']:,} of them ended because a permission was denied, which "
        "may have been right.",
        next_step="See which requests are denied, and whether the agent should make them at all.",
        command=facts.command("sessions --by turn", scope),
        gather=lambda: evidence(facts, sessions_exhibit(facts, "permission"), failing["session_id"]),
    )


def _severity(total: Row) -> Severity:
    """One refusal fails a turn, and people are there to refuse. So that counts only where it is common."""
    if total["turns_failed_by_denial"] >= MANY_REFUSED * total["turns"]:
        return "medium"
    faults = total["turns_failed"] - total["turns_failed_by_denial"]
    return severity_of(faults, total["turns"], at_most="medium") if faults else "low"


def failed_opens(facts: Facts) -> Iterator[Finding]:
    scope = facts.of("acp")
    opens = facts.ask(sessions, scope, by="open").filter(outcome="failed")
    if opens.is_empty():
        return
    attempts, agents = int(opens["opens"].sum()), opens["agent_type"].fill_null("unknown")
    yield Finding(
        kind=FAILED_OPENS,
        severity="medium",
        title="ACP sessions failed to open",
        size=Size(counted(attempts, "attempt"), cases=attempts),
        seen=seen_in(facts.query("failed_opens", scope)),
        meaning=frozenset(agents),
        detail=f"The runtime could not start or load a session of {listed(dict.fromkeys(agents))}.",
        next_step="Check that the agent starts, and that a session to be loaded still exists.",
        command=facts.command("sessions --by open", scope),
        gather=lambda: Evidence(sessions_exhibit(facts, "open")),
    )
