"""Failures of the runtime."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import polars as pl

from appalens.analysis.runtime import failures
from appalens.analysis.scope import Scope
from appalens.english import counted
from appalens.policy.finding_ids import finding_id
from appalens.report.review.facts import Facts, Row
from appalens.report.review.findings.blocks import UNDECLARED
from appalens.report.review.findings.common import (
    Trouble,
    evidence,
    having,
    seen_in,
    seen_on_days,
    severity_of,
    sized,
)
from appalens.report.review.findings.externals import external_id
from appalens.report.review.model import Evidence, Exhibit, Finding, Kind, Seen

FAILURE = Kind("runtime_failure")

_BY = "component,error_type"
# A store fault that ends a check is counted again under policy_check, as one of these. The view
# `failures` leaves that copy out, but metrics cannot.
_ECHOES_OF_THE_STORE = ("storage", "contended", "untrusted_log", "policy_unavailable")


def troubles(facts: Facts, scope: Scope) -> Iterator[Trouble]:
    rows = facts.ask(failures, scope, by=_BY)
    store_faults = rows.filter(component="store")["failures"].sum()
    for row in rows.to_dicts():
        from_metrics = row["source"] == "metrics"
        may_be_echo = row["component"] == "policy_check" and row["error_type"] in _ECHOES_OF_THE_STORE
        if from_metrics and may_be_echo and row["failures"] <= store_faults:
            continue
        if row["error_type"] != "undeclared_tool":
            finding = _failure(facts, scope, row)
        elif from_metrics:
            finding = _undeclared(facts, scope, row)
        else:
            continue  # the checks show it, tool by tool
        yield Trouble((row["component"], row["error_type"]), finding, is_notable=True)


def _failure(facts: Facts, scope: Scope, row: Row) -> Finding:
    component, error_type = row["component"] or "runtime", row["error_type"] or "unknown"
    ended = row["failed_checks"]
    severity = severity_of(row["conversations"], facts.conversations(scope), at_most="medium")
    external = next(iter(_own(facts.query("failure_causes", facts.scope), row)["external"]), None)
    name = f"{component}: {row['error_type'] or 'type unknown'}"
    title = f"The runtime failed {counted(row['failures'], 'time')} ({name})"
    return Finding(
        kind=FAILURE,
        about=external_id(external) if external else finding_id(FAILURE.name, component, error_type),
        subject=name,
        severity="low" if ended == 0 else severity,
        title=title,
        past_title=title,
        size=sized(facts, row["conversations"], scope, cases=row["failures"]),
        seen=_seen(facts, row),
        meaning=frozenset() if ended == 0 else frozenset({"failed checks"}),
        detail="Metrics hold only the count."
        if ended is None
        else f"Tool calls that failed because of it: {ended:,}.",
        cause=f"In most of these cases {external} had just given no answer." if external else None,
        next_step="Look into the failing component. Loosening a rule is no fix for a failure.",
        command=facts.command(f"failures --by {_BY}", scope),
        gather=partial(_evidence, facts, scope, row),
    )


def _undeclared(facts: Facts, scope: Scope, row: Row) -> Finding:
    return replace(
        _failure(facts, scope, row),
        kind=UNDECLARED,
        about=None,
        subject=None,
        title="Agents call tools that the policy does not declare",
        past_title="Agents called tools that the policy did not declare",
        meaning=frozenset(),
        detail=f"APPA refused {counted(row['failures'], 'call')} as an error. Metrics hold only the count.",
        next_step="Load APPA's spans, which name the tools.",
    )


def _own(rows: pl.DataFrame, row: Row) -> pl.DataFrame:
    return having(rows, component=row["component"], error_type=row["error_type"])


def _seen(facts: Facts, row: Row) -> Seen:
    if row["source"] == "metrics":
        days = _own(facts.ask(failures, by=f"{_BY},day"), row)
        return seen_on_days(facts, days.filter(pl.col("failures") > 0)["day"])
    return seen_in(_own(facts.ask(failures, by=_BY), row))


def _evidence(facts: Facts, scope: Scope, row: Row) -> Evidence:
    days = _own(facts.ask(failures, scope, by=f"{_BY},day"), row)
    exhibit = Exhibit.of(
        "failures_by_day",
        "These failures, by day",
        days,
        "day failures conversations failed_checks",
        facts.command(f"failures --by {_BY},day", scope),
        lambda charts: charts.daily(days, ["failures"], "failures", facts.policies),
    )
    each = _own(facts.ask(failures, scope, by=f"{_BY},conversation"), row)
    return evidence(facts, exhibit, each["conversation"])
