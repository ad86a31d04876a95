"""Findings in acp-runtime's sessions and AWP's runs."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import polars as pl

from appalens.analysis import awp
from appalens.analysis.sessions import sessions
from appalens.policy.wording import counted, listed
from appalens.report.review.facts import Facts, Row
from appalens.report.review.findings.common import evidence, severity_of
from appalens.report.review.model import Evidence, Exhibit, Finding, Severity
from appalens.report.review.sections.agents import runs_exhibit, sessions_exhibit

_CHAIN = (
    "An edit looks like this, and so can a faulty writer or copy.",
    "Keep the file as it is, and compare it with a copy or a head hash from an earlier day.",
)
# Each of `awp.findings`: its severity, title, what it means, the next step, and the query that lists it.
_AWP: dict[str, tuple[Severity, str, str, str, str]] = {
    "broken_chain": ("high", "An audit chain is broken", *_CHAIN, "broken_chains"),
    "rewritten_chain": ("high", "An audit trail changed between two imports", *_CHAIN, "rewritten_chains"),
    "security_event": (
        "medium",
        "AWP recorded a security event",
        "The runtime may have stopped exactly what it should.",
        "Read the run, and see why the agent tried this.",
        "security_events",
    ),
    "sub_run_over_budget": (
        "medium",
        "A sub-run went over its budget",
        "Its use counts against the run that started it.",
        "Give the sub-run a smaller task or a larger budget.",
        "exceeded_budgets",
    ),
}


def in_runs(facts: Facts) -> Iterator[Finding]:
    scope = facts.of("awp")
    for (kind,), rows in facts.ask(awp.findings, scope).group_by("finding", maintain_order=True):
        severity, title, meaning, step, query = _AWP[kind]
        runs, command = (
            rows["run_id"].drop_nulls().unique(maintain_order=True),
            facts.command.sql(f"review/{query}"),
        )
        cases = [_case(row) for row in rows.head(1).to_dicts()]
        exhibit = Exhibit.of(kind, "Each case", rows, "run_id subject count detail", command)
        yield Finding(
            kind=kind,
            severity=severity,
            subject=runs[0] if runs.len() == 1 else None,
            title=title + f" ({rows.height:,} cases)" * (rows.height > 1),
            conversations=runs.len() or None,
            size=counted(runs.len(), "run") if runs.len() else "run unknown",
            detail=" ".join([*cases, meaning]),
            next_step=step,
            next_command=facts.command.storeless("audit verify", None, rows["subject"][0])
            if kind == "broken_chain"
            else None,
            command=command,
            gather=partial(_run_evidence, facts, exhibit, runs.to_list()),
        )
    runs_table = facts.ask(awp.runs, scope, by=None).filter(pl.col("parent_run_id").is_null())
    unfinished = runs_table.filter(~pl.col("status").is_in(["clean", "complete", "completed", "finished"]))
    if unfinished.height:
        statuses = unfinished["status"].value_counts().sort("count", "status", descending=[True, False])
        yield Finding(
            kind="unfinished_runs",
            severity=severity_of(unfinished.height, runs_table.height, at_most="medium"),
            title="Some AWP runs did not finish cleanly",
            conversations=unfinished.height,
            size=f"{unfinished.height:,} of {counted(runs_table.height, 'run')}",
            detail=f"By status: {listed(f'{count:,} {status}' for status, count in statuses.rows())}.",
            next_step="Read each run's reason, and which budget ran out.",
            command=facts.command("runs", scope),
            gather=lambda: _run_evidence(
                facts, runs_exhibit(facts, "status"), unfinished["run_id"].to_list()
            ),
        )


def _case(row: Row) -> str:
    place = ", ".join(filter(None, [row["run_id"] and f"Run {row['run_id']}", row["subject"]]))
    return f"{place or 'An unknown run'}: {row['detail'].rstrip('.')}."


def _run_evidence(facts: Facts, exhibit: Exhibit, runs: list[str]) -> Evidence:
    """A conversation is a top-level run."""
    roots = dict(facts.ask(awp.runs, facts.of("awp"), by=None).select("run_id", "root_run_id").rows())
    return evidence(facts, exhibit, map(roots.get, runs))


def in_sessions(facts: Facts) -> Iterator[Finding]:
    scope = facts.of("acp")
    each = facts.ask(sessions, scope, by="session")
    failing = each.filter(pl.col("turns_failed") > 0).sort(
        "turns_failed", descending=True, maintain_order=True
    )
    if failing.height:
        total = facts.row(sessions, scope, by="total")
        yield Finding(
            kind="failed_turns",
            severity=severity_of(total["turns_failed"], total["turns"], at_most="medium"),
            title=f"{total['turns_failed']:,} of {counted(total['turns'], 'ACP turn')} failed",
            conversations=failing.height,
            size=f"{failing.height:,} of {counted(each.height, 'session')}",
            detail=f"Ended by a denied permission, perhaps rightly: {total['turns_failed_by_denial']:,}.",
            next_step="See which requests are denied, and whether the agent should make them at all.",
            command=facts.command("sessions --by turn", scope),
            gather=lambda: evidence(facts, sessions_exhibit(facts, "permission"), failing["session_id"]),
        )
    opens = facts.ask(sessions, scope, by="open").filter(outcome="failed")
    if opens.height:
        yield Finding(
            kind="failed_opens",
            severity="medium",
            title="ACP sessions failed to open",
            conversations=None,
            size=counted(int(opens["opens"].sum()), "attempt"),
            detail=f"The agents: {listed(dict.fromkeys(opens['agent_type'].fill_null('unknown')))}.",
            next_step="Check that the agent starts, and that a session to be loaded still exists.",
            command=facts.command("sessions --by open", scope),
            gather=lambda: Evidence(sessions_exhibit(facts, "open")),
        )
