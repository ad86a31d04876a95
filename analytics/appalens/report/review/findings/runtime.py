"""What goes wrong around the checks: externals, remedies, failures and slow checks."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import polars as pl

from appalens.analysis.denials import denials
from appalens.analysis.latency import latency, slowest_checks
from appalens.analysis.runtime import externals, failures, remedies
from appalens.analysis.scope import Scope
from appalens.policy.wording import counted, listed
from appalens.report.review.facts import Facts, Row
from appalens.report.review.findings.common import evidence, from_earlier, severity_of, sized
from appalens.report.review.model import Evidence, Exhibit, Finding
from appalens.report.review.sections.appa import depth_exhibit
from appalens.report.values import duration, percent

SILENT_SHARE, FAILING_SHARE = 0.02, 0.2
SLOW_EXTERNAL_S, LONG_WAIT_S, SLOW_CHECK_S = 1.0, 30.0, 0.1
DEPTH_GROWTH, ENOUGH_CHECKS = 3.0, 10


# With `True`, a rule asks for any trace of a problem: one failed call, or half the time that counts as slow.
Rule = Callable[[Facts, Scope, bool], Iterator[Finding]]


def around_checks(facts: Facts) -> Iterator[Finding]:
    """These are seldom the policy's doing, so they are judged on the whole period and on its later side."""
    rules: tuple[Rule, ...] = (_externals, _remedies, _failures)
    for rule in rules:
        whole = {(each.kind, each.subject): each for each in rule(facts, facts.scope, False)}
        if not facts.earlier:
            yield from whole.values()
            continue
        later = {(each.kind, each.subject): each for each in rule(facts, facts.now, False)}
        lingering = {(each.kind, each.subject) for each in rule(facts, facts.now, True)}
        for key, finding in (later | whole).items():
            yield (finding if key in lingering else from_earlier(facts, finding, facts.earlier[0]))
    yield from _depth(facts)


def _finding(facts: Facts, scope: Scope, conversations: int | None, **fields: object) -> Finding:
    side = facts.later if scope != facts.scope else None
    whole = facts.row(denials, scope)["conversations"]
    known = {
        "severity": severity_of(conversations, whole, at_most="medium"),
        "conversations": conversations,
        "size": sized(facts, conversations, scope, side),
    }
    return Finding(**known | fields)  # type: ignore[arg-type]


def _externals(facts: Facts, scope: Scope, trace: bool) -> Iterator[Finding]:
    for row in facts.ask(externals, scope).to_dicts():
        role = row["role"] or "external"
        name = f"The {role} {row['name']}" if row["name"] else f"An external in the role {role}"
        shared = {"subject": row["name"] or role, "gather": partial(_external_evidence, facts, scope, row)}
        if row["no_answer"] and (trace or row["no_answer_rate"] >= SILENT_SHARE):
            outcomes = facts.ask(externals, scope, by="name,role,outcome").filter(
                _is(row), outcome="no_answer"
            )
            causes = f" ({listed(row['error_types'])})" if row["error_types"] else ""
            yield _finding(
                facts,
                scope,
                outcomes["conversations"].first() if row["name"] else None,  # type: ignore[arg-type]
                kind="silent_external",
                title=f"{name} left {percent(row['no_answer_rate'])} of its calls unanswered",
                detail=f"{row['no_answer']:,} of {counted(row['calls'], 'call')} got no answer{causes}.",
                next_step="Find out why, and check its timeout. Loosening a rule is no fix for an outage.",
                command=facts.command("externals", scope),
                **shared,
            )
        if role != "authority" and (row["p95_s"] or 0) >= SLOW_EXTERNAL_S / (1 + trace):
            yield _finding(
                facts,
                scope,
                row["conversations"],
                kind="slow_external",
                title=f"{name} is slow: one call in twenty takes {duration(row['p95_s'])} or more",
                detail=f"The median of its {counted(row['calls'], 'call')} is {duration(row['p50_s'])}, and "
                "the agent waits for each.",
                next_step="Speed it up, or call it from fewer rules.",
                command=facts.command("externals", scope),
                **shared,
            )


def _is(external: Row) -> pl.Expr:
    role = pl.col("role").eq_missing(external["role"])
    return role if external["source"] == "metrics" else role & pl.col("name").eq_missing(external["name"])


def _external_evidence(facts: Facts, scope: Scope, row: Row) -> Evidence:
    by = "role,day" if row["source"] == "metrics" else "name,role,day"
    days = facts.ask(externals, by=by).filter(_is(row))
    exhibit = Exhibit.of(
        "external_by_day",
        "Calls of this external, by day",
        days,
        "day calls conversations answered no_answer p50_s p95_s",
        facts.command(f"externals --by {by}", facts.scope),
        lambda charts: (
            charts.daily(days, ["no_answer", "answered"], "calls", facts.policies)
            if row["no_answer"]
            else charts.lines(days, "day", [], ["p50_s", "p95_s"], "time")
        ),
    )
    calls = facts.ask(externals, scope, by="name,role,conversation").filter(_is(row))
    worst = calls.sort("no_answer", "max_s", descending=True, nulls_last=True, maintain_order=True)
    worst = worst.filter(pl.col("no_answer") > 0) if row["no_answer"] else worst.head()
    return evidence(facts, exhibit, worst["conversation"])


def _remedies(facts: Facts, scope: Scope, trace: bool) -> Iterator[Finding]:
    rows: pl.DataFrame = facts.ask(remedies, scope, by="tool")
    if rows.is_empty():  # metrics name no tool
        rows = facts.ask(remedies, scope).filter(pl.col("attempts") > 0).with_columns(tool=pl.lit(None))
    for row in rows.to_dicts():
        tool, attempts = row["tool"], counted(row["attempts"], "attempt")
        own = replace(scope, tool=tool or scope.tool)
        name = f"Remedies for {tool}" if tool else "Remedies" + " with no known tool" * (rows.height > 1)
        failed = {key: row[key] for key in ("no_answer", "declined", "refused") if row[key]}
        outcomes = listed(
            f"{count:,} {key.replace('no_answer', 'unanswered')}" for key, count in failed.items()
        )
        shared = {
            "subject": tool,
            "command": facts.command("remedies" + " --by tool" * (row["source"] != "metrics"), own),
            "gather": partial(_remedy_evidence, facts, own, tool),
        }
        if failed and (trace or sum(failed.values()) >= FAILING_SHARE * row["attempts"]):
            each = facts.ask(remedies, scope, by="tool,conversation").filter(pl.col("tool").eq_missing(tool))
            yield _finding(
                facts,
                scope,
                each.filter(pl.col("executed") < pl.col("attempts"))["conversation"].count() or None,
                kind="failing_remedy",
                title=f"{name} succeed in only {percent(row['success_rate'])} of attempts",
                detail=f"Of {attempts}: {outcomes}. A declined remedy may be an authority doing its job.",
                next_step="Check that the authority is reachable, and read what was declined.",
                **shared,
            )
        if (row["wait_p95_s"] or 0) >= LONG_WAIT_S / (1 + trace):
            yield _finding(
                facts,
                scope,
                row["conversations"],
                kind="waiting_remedy",
                title=f"{name} keep agents waiting: {duration(row['wait_p95_s'])} at p95",
                detail=f"Over {attempts}, the median wait is {duration(row['wait_p50_s'])}.",
                next_step="See whether approvals can be answered sooner, or asked for less often.",
                **shared,
            )


def _remedy_evidence(facts: Facts, scope: Scope, tool: str | None) -> Evidence:
    days = facts.ask(remedies, scope, by="day")
    exhibit = Exhibit.of(
        "remedies_by_day",
        "Remedy attempts, by day",
        days,
        "day attempts executed declined no_answer refused wait_p50_s wait_p95_s",
        facts.command("remedies --by day", scope),
        lambda charts: charts.chart_for("remedies", days),
    )
    each = facts.ask(remedies, scope, by="tool,conversation").filter(pl.col("tool").eq_missing(tool))
    worst = each.sort(pl.col("executed") - pl.col("attempts"), -pl.col("wait_max_s"), maintain_order=True)
    return evidence(facts, exhibit, worst["conversation"].head(3))


def _failures(facts: Facts, scope: Scope, _: bool) -> Iterator[Finding]:
    by = "component,error_type"
    for row in facts.ask(failures, scope, by=by).to_dicts():
        if row["error_type"] == "undeclared_tool" and row["source"] != "metrics":
            continue  # a finding of its own
        name = f"{row['component'] or 'runtime'}: {row['error_type'] or 'type unknown'}"
        ended = row["failed_checks"]
        found = _finding(
            facts,
            scope,
            row["conversations"],
            kind="runtime_failure",
            subject=name,
            title=f"The runtime failed {counted(row['failures'], 'time')} ({name})",
            detail="Metrics hold only the count."
            if ended is None
            else f"That ended {counted(ended, 'check')}.",
            next_step="Load APPA's spans, which name the tools."
            if row["error_type"] == "undeclared_tool"
            else "Look into the failing component. Loosening a rule is no fix for a failure.",
            command=facts.command(f"failures --by {by}", scope),
            gather=partial(_failure_evidence, facts, scope, row),
        )
        yield replace(found, severity="low") if ended == 0 else found


def _failure_evidence(facts: Facts, scope: Scope, row: Row) -> Evidence:
    own = [pl.col(key).eq_missing(row[key]) for key in ("component", "error_type")]
    days = facts.ask(failures, scope, by="component,error_type,day").filter(own)
    exhibit = Exhibit.of(
        "failures_by_day",
        "These failures, by day",
        days,
        "day failures conversations failed_checks",
        facts.command("failures --by component,error_type,day", scope),
        lambda charts: charts.daily(days, ["failures"], "failures", facts.policies),
    )
    each = facts.ask(failures, scope, by="component,error_type,conversation").filter(own)
    return evidence(facts, exhibit, each["conversation"])


def _depth(facts: Facts) -> Iterator[Finding]:
    bands = facts.ask(latency, by="depth_band").filter(
        pl.col("timed") >= ENOUGH_CHECKS, pl.col("conversations") > 0, pl.col("depth_band") > 0
    )
    bands = bands.with_columns(median=pl.coalesce("own_p50_s", "p50_s")).filter(pl.col("median") > 0)
    if bands.height < 2:
        return
    first, last = bands.row(0, named=True), bands.row(-1, named=True)
    if last["median"] < DEPTH_GROWTH * first["median"]:
        return
    slow = last["median"] >= SLOW_CHECK_S
    yield _finding(
        facts,
        facts.scope,
        last["conversations"],
        kind="latency_with_depth",
        size=f"{counted(last['conversations'], 'conversation')} reached depth {last['depth_band']:,}",
        severity="medium" if slow else "low",
        title=f"Checks get {last['median'] / first['median']:,.0f} times slower as a conversation grows",
        detail=f"The median check{' without its externals' * (last['own_p50_s'] is not None)} takes "
        f"{duration(first['median'])} at depth {first['depth_band']:,}, and {duration(last['median'])} from "
        f"depth {last['depth_band']:,} on.",
        next_step="Split long tasks into several conversations."
        if slow
        else "None yet; watch the longest ones.",
        command=facts.command("latency --by depth_band", facts.scope),
        gather=lambda: evidence(facts, depth_exhibit(facts), facts.ask(slowest_checks)["conversation"]),
    )
