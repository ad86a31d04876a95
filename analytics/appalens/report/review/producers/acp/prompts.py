"""The permission requests in acp-runtime's sessions that always get the same answer."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from appalens.analysis.request_advice import PossibleRule
from appalens.analysis.sessions import sessions
from appalens.english import counted
from appalens.policy.finding_ids import content_id
from appalens.report.labels import clipped
from appalens.report.review.facts import Facts, Row
from appalens.report.review.findings.common import evidence
from appalens.report.review.model import Evidence, Exhibit, Finding, Kind, Rank, Seen, Severity
from appalens.report.review.producers.acp.findings import sessions_size
from appalens.report.values import duration

ALWAYS_ALLOWED = Kind("always_allowed", Rank.WASTE)
ALWAYS_REFUSED = Kind("always_refused", Rank.WASTE)
TIMED_OUT = Kind("timed_out_requests", Rank.WASTE)

FEWEST_ALLOWED, FEWEST_REFUSED, FEWEST_SESSIONS = 10, 5, 2
MANY_ALLOWED, LONG_WAIT_S = 20, 300
QUICKEST_PERSON_S = 0.25  # a faster answer comes from a program

_COLUMNS = (
    "request tool_kind requests allowed denied timed_out unanswered sessions wait_s wait_p50_s possible_rule"
)
_NEXT_STEPS = {
    PossibleRule.EXACT: "If you agree, allow exactly this command in the agent or its host, with no "
    "wildcard: a prefix also matches whatever is chained to it. Mind that tests run code which the agent "
    "can edit.",
    PossibleRule.UNKNOWN: "Its text does not show that it is harmless, so no rule is suggested. "
    "Judge it yourself.",
    PossibleRule.NEVER: "Keep this prompt. The command is chained, expanded by the shell or cut short, holds "
    "a secret, or can destroy or publish.",
    None: "Ingest the logs again with --content summary, to see what was asked. A whole kind is too wide for "
    "a rule.",
}


def settled_prompts(facts: Facts) -> Iterator[Finding]:
    rows = facts.ask(sessions, facts.of("acp"), by="request")
    # With no wait, the requests themselves were not loaded: an errors file holds only the refusals.
    for row in rows.filter(pl.col("sessions") >= FEWEST_SESSIONS, pl.col("wait_s").is_not_null()).to_dicts():
        refused = row["denied"] - row["timed_out"]
        if row["timed_out"] >= FEWEST_REFUSED:
            yield _timed_out(facts, row)
        if row["has_content"] and row["request"] is None:  # different requests under one general title
            continue
        if refused == 0 and row["allowed"] >= FEWEST_ALLOWED and row["wait_p50_s"] >= QUICKEST_PERSON_S:
            yield _always_allowed(facts, row)
        elif row["allowed"] == 0 and refused >= FEWEST_REFUSED:
            yield _always_refused(facts, row, refused, is_any_allowed=bool(rows["allowed"].sum()))


def _timed_out(facts: Facts, row: Row) -> Finding:
    return _finding(
        facts,
        row,
        TIMED_OUT,
        severity="medium",
        title=f"Nobody seems to answer {_name(row)}: {row['timed_out']:,} refusals are probably timeouts",
        detail="They came after exactly the same wait, as from a host that refuses when nobody answers.",
        next_step="Check that the host shows its prompts to someone, or give people longer to answer. "
        "These refusals do not show what people want.",
    )


def _always_allowed(facts: Facts, row: Row) -> Finding:
    rule = row["possible_rule"]
    matters = row["allowed"] >= MANY_ALLOWED or row["wait_s"] >= LONG_WAIT_S
    title = f"People always allow {_name(row)}"
    if rule == PossibleRule.NEVER:
        title += ", but its prompt should stay"
    else:
        title += f", after {duration(row['wait_s'])} of waiting in all"
    return _finding(
        facts,
        row,
        ALWAYS_ALLOWED,
        severity="medium" if matters and rule != PossibleRule.NEVER else "low",
        title=title,
        detail=f"Allowed {counted(row['allowed'], 'time')} and never refused by a person.",
        next_step=_NEXT_STEPS[rule],
    )


def _always_refused(facts: Facts, row: Row, refused: int, *, is_any_allowed: bool) -> Finding:
    found = _finding(
        facts,
        row,
        ALWAYS_REFUSED,
        severity="medium",
        title=f"People always refuse {_name(row)}",
        detail=f"Refused {counted(refused, 'time')} and never allowed. A refusal fails its turn.",
        next_step="Tell the agent not to try this, in its instructions or its deny list.",
    )
    if not is_any_allowed:
        next_step = "Nothing was ever allowed: check that the host has a permission handler."
        return replace(found, title=f"Every answer to {_name(row)} is a refusal", next_step=next_step)
    if row["wait_p50_s"] < QUICKEST_PERSON_S:
        return replace(found, title=f"The host always refuses {_name(row)}, without asking anyone")
    return found


def _finding(
    facts: Facts, row: Row, kind: Kind, *, severity: Severity, title: str, detail: str, next_step: str
) -> Finding:
    command = facts.command("sessions --by request", facts.scope)
    detail += f" The answers took {duration(row['wait_s'])} in all."
    subject = row["tool_kind"] or row["kind"]
    if row["request"] is not None:
        subject = f"{subject}:{content_id(row['request'])}"

    def gather() -> Evidence:
        # This row alone: the other requests are content that no finding needs.
        own = pl.DataFrame([row], facts.ask(sessions, facts.of("acp"), by="request").schema)
        exhibit = Exhibit.of(kind.name, "The request", own, _COLUMNS, command)
        return evidence(facts, exhibit, row["example_sessions"], named=[row["tool_kind"]])

    return Finding(
        kind=kind,
        subject=subject,
        severity=severity,
        title=title,
        size=sessions_size(facts, row["sessions"], cases=row["requests"]),
        seen=Seen(row["first_time"], row["last_time"]),
        detail=detail,
        next_step=next_step,
        command=command,
        gather=gather,
    )


def _name(row: Row) -> str:
    kind = row["tool_kind"] or row["kind"]
    if row["request"] is None:
        return f"requests of the kind {kind}"
    request = f"“{clipped(row['request'], 80)}”"
    return request if kind == "execute_command" else f"{kind} of {request}"
