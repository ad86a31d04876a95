"""Findings in acp-runtime's sessions."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping

import polars as pl

from appalens.analysis.sessions import sessions
from appalens.analysis.stats.shares import AffectedShare
from appalens.english import counted, listed
from appalens.report.review.facts import Facts
from appalens.report.review.findings.common import evidence, seen_in, severity_of
from appalens.report.review.model import Evidence, Finding, Kind, Severity, Size
from appalens.report.review.producers.acp.views import sessions_exhibit
from appalens.report.review.producers.reasons import Reason, commonest, in_words, unknown_reason

FAILED_TURNS = Kind("failed_turns")
FAILED_OPENS = Kind("failed_opens")

MANY_REFUSED = 0.25  # of all turns

_DENIED = Reason(
    "a permission was denied, which may have been right",
    "See which requests are denied, and whether the agent should make them at all.",
)
_OF_TURNS = {
    "PERMISSION_DENIED": _DENIED,
    "PROCESS_ERROR": Reason(
        "the agent crashed or answered with an error", "Read the agent's own log for those turns."
    ),
    "TURN_TIMEOUT": Reason(
        "the time allowed for a turn ran out", "See what those turns waited for, or allow them more time."
    ),
}
_OF_OPENS = {
    "ENOENT": Reason(
        "the agent's program or folder was not found (ENOENT)",
        "Check the agent's command and the session's working folder.",
    ),
    "-32000": Reason("the agent needed someone to sign in (-32000)", "Sign in to the agent."),
    "-32002": Reason(
        "the agent did not find what was asked for, such as the session (-32002)",
        "Check that a session to be loaded still exists.",
    ),
}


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
    failed = facts.ask(sessions, scope, by="turn").filter(outcome="failed")
    reasons = _reasons(failed.select("error_type", "turns"), _OF_TURNS)
    faults = Counter({reason: count for reason, count in reasons.items() if reason != _DENIED})
    # One refusal fails a turn, and people are there to refuse. So that counts only where it is common.
    severity: Severity
    if reasons[_DENIED] >= MANY_REFUSED * total["turns"]:
        severity, leading = "medium", commonest(reasons)
    elif faults:
        severity, leading = severity_of(faults.total(), total["turns"], at_most="medium"), commonest(faults)
    else:
        severity, leading = "low", _DENIED
    view = "permission" if leading == _DENIED else "turn"
    yield Finding(
        kind=FAILED_TURNS,
        severity=severity,
        title=f"{total['turns_failed']:,} of {counted(total['turns'], 'ACP turn')} failed",
        size=sessions_size(facts, failing.height),
        seen=seen_in(failing),
        detail="A turn is the agent's work on one prompt. One denied request is enough to fail it.",
        cause=in_words(reasons, "turn"),
        next_step=leading.next_step,
        command=facts.command("sessions --by turn", scope),
        gather=lambda: evidence(facts, sessions_exhibit(facts, view), failing["session_id"]),
    )


def _reasons(codes_and_counts: pl.DataFrame, known: Mapping[str, Reason]) -> Counter[Reason]:
    counts = Counter[Reason]()
    for code, count in codes_and_counts.rows():
        counts[known.get(code) or unknown_reason(code, "Read the runtime's log for the error.")] += count
    return counts


def failed_opens(facts: Facts) -> Iterator[Finding]:
    scope = facts.of("acp")
    opens = facts.ask(sessions, scope, by="open").filter(outcome="failed")
    if opens.is_empty():
        return
    attempts, agents = int(opens["opens"].sum()), opens["agent_type"].fill_null("unknown")
    reasons = _reasons(opens.select("cause", "opens"), _OF_OPENS)
    yield Finding(
        kind=FAILED_OPENS,
        severity="medium",
        title="ACP sessions failed to open",
        size=Size(counted(attempts, "attempt"), cases=attempts),
        seen=seen_in(facts.query("failed_opens", scope)),
        meaning=frozenset(agents),
        detail=f"The runtime could not start or load a session of {listed(dict.fromkeys(agents))}.",
        cause=in_words(reasons, "attempt"),
        next_step=commonest(reasons).next_step,
        command=facts.command("sessions --by open", scope),
        gather=lambda: Evidence(sessions_exhibit(facts, "open")),
    )
