"""Externals that are silent or slow."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import polars as pl

from appalens.analysis.runtime import externals
from appalens.analysis.scope import Scope
from appalens.english import counted, listed
from appalens.policy.finding_ids import finding_id
from appalens.report.review.facts import Facts, Row
from appalens.report.review.findings.common import (
    Trouble,
    evidence,
    having,
    seen_in,
    seen_on_days,
    severity_of,
    sized,
)
from appalens.report.review.model import Evidence, Exhibit, Finding, Kind, Seen
from appalens.report.values import duration, percent

SILENT = Kind("silent_external")
SLOW = Kind("slow_external")

SILENT_SHARE = 0.02


def external_id(name: str) -> str:
    """The id of every finding that this external causes."""
    return finding_id("external", name)


def troubles(facts: Facts, scope: Scope) -> Iterator[Trouble]:
    for row in facts.ask(externals, scope).to_dicts():
        key, p95, limit = (row["name"], row["role"]), row["p95_s"], facts.thresholds["slow_call_s"]
        if row["no_answer"]:
            yield Trouble(key, _silent(facts, scope, row), is_notable=row["no_answer_rate"] >= SILENT_SHARE)
        # An authority is often a person. The wait for one is judged with the remedies.
        if row["role"] != "authority" and p95 is not None:
            yield Trouble(key, _slow(facts, scope, row), is_notable=p95 >= limit, lingers=p95 >= limit / 2)


def _silent(facts: Facts, scope: Scope, row: Row) -> Finding:
    affected = row["no_answer_conversations"]
    causes = f" ({listed(row['error_types'])})" if row["error_types"] else ""
    title = f"{_named(row)} left {percent(row['no_answer_rate'])} of its calls unanswered"
    return Finding(
        kind=SILENT,
        about=external_id(_subject(row)),
        subject=_subject(row),
        severity=severity_of(affected, facts.conversations(scope), at_most="medium"),
        title=title,
        past_title=title,
        size=sized(facts, affected, scope, cases=row["no_answer"]),
        seen=_seen(facts, row, "silent"),
        meaning=frozenset({"unanswered calls"}),
        detail=f"{row['no_answer']:,} of {counted(row['calls'], 'call')} got no answer{causes}.",
        next_step="Find out why, and check its timeout. Loosening a rule is no fix for an outage.",
        command=facts.command("externals", scope),
        gather=partial(_evidence, facts, scope, row, SILENT),
    )


def _slow(facts: Facts, scope: Scope, row: Row) -> Finding:
    affected, p95 = row["slow_conversations"], duration(row["p95_s"])
    limit = duration(facts.thresholds["slow_call_s"])
    return Finding(
        kind=SLOW,
        about=external_id(_subject(row)),
        subject=_subject(row),
        severity=severity_of(affected, facts.conversations(scope), at_most="medium"),
        title=f"{_named(row)} is slow: one call in twenty takes {p95} or more",
        past_title=f"{_named(row)} was slow: one call in twenty took {p95} or more",
        size=sized(facts, affected, scope),
        seen=_seen(facts, row, "slow"),
        meaning=frozenset({"slow calls"}),
        detail=f"The median of its {counted(row['calls'], 'call')} is {duration(row['p50_s'])}, and the "
        f"agent waits for each. A conversation counts if a call took {limit} or more.",
        next_step="Speed it up, or call it from fewer rules.",
        command=facts.command("externals", scope),
        gather=partial(_evidence, facts, scope, row, SLOW),
    )


def _subject(row: Row) -> str:
    subject: str = row["name"] or row["role"] or "external"
    return subject


def _named(row: Row) -> str:
    role = row["role"] or "external"
    return f"The {role} {row['name']}" if row["name"] else f"An external in the role {role}"


def _keys(row: Row) -> dict[str, str | None]:
    """What tells this external from the others. Metrics hold only its role."""
    if row["source"] == "metrics":
        return {"role": row["role"]}
    return {"name": row["name"], "role": row["role"]}


def _by_day(row: Row) -> str:
    return ",".join([*_keys(row), "day"])


def _seen(facts: Facts, row: Row, trouble: str) -> Seen:
    if row["source"] == "metrics":
        days = having(facts.ask(externals, by=_by_day(row)), **_keys(row))
        return seen_on_days(facts, days.filter(pl.col("no_answer") > 0)["day"])
    times = facts.query("external_troubles", facts.scope)
    return seen_in(having(times, trouble=trouble, **_keys(row)))


def _evidence(facts: Facts, scope: Scope, row: Row, kind: Kind) -> Evidence:
    days = having(facts.ask(externals, by=_by_day(row)), **_keys(row))
    exhibit = Exhibit.of(
        "external_by_day",
        "Calls of this external, by day",
        days,
        "day calls conversations no_answer p50_s p95_s",
        facts.command(f"externals --by {_by_day(row)}", facts.scope),
        lambda charts: (
            charts.daily(days, ["no_answer", "answered"], "calls", facts.policies)
            if kind is SILENT
            else charts.lines(days, "day", [], ["p50_s", "p95_s"], "time")
        ),
    )
    each = having(facts.ask(externals, scope, by="name,role,conversation"), **_keys(row))
    if kind is SILENT:
        worst = each.filter(pl.col("no_answer") > 0).sort("no_answer", descending=True, maintain_order=True)
    else:
        worst = each.filter(pl.col("slow_conversations") > 0)
        worst = worst.sort("max_s", descending=True, maintain_order=True)
    return evidence(facts, exhibit, worst["conversation"])
