"""Remedies that fail or keep agents waiting."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import polars as pl

from appalens.analysis.runtime import remedies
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
from appalens.report.review.findings.externals import external_id
from appalens.report.review.model import Evidence, Finding, Kind, Seen
from appalens.report.review.sections.views import view
from appalens.report.values import duration, percent

FAILING = Kind("failing_remedy")
WAITING = Kind("waiting_remedy")

FAILING_SHARE = 0.2
_FAILURES = {"no_answer": "unanswered", "declined": "declined", "refused": "refused"}


@dataclass(frozen=True)
class _Origin:
    """When a tool's remedies had a trouble, and the external that most of those attempts asked."""

    tool: str | None
    seen: Seen
    external: str | None = None

    @property
    def id(self) -> str:
        return external_id(self.external) if self.external else finding_id("remedies", self.tool)

    @property
    def cause(self) -> str | None:
        return f"Most of these attempts asked {self.external}." if self.external else None


def troubles(facts: Facts, scope: Scope) -> Iterator[Trouble]:
    rows: pl.DataFrame = facts.ask(remedies, scope, by="tool")
    if rows.is_empty():  # metrics name no tool
        rows = facts.ask(remedies, scope).filter(pl.col("attempts") > 0).with_columns(tool=pl.lit(None))
    for row in rows.to_dicts():
        if row["tool"] is not None:
            name = f"Remedies for {row['tool']}"
        else:
            name = "Remedies with no known tool" if rows.height > 1 else "Remedies"
        key, p95, limit = (row["tool"],), row["wait_p95_s"], facts.thresholds["long_wait_s"]
        # Metrics cannot tell an authority's no from a failure.
        if failed := row["attempts"] - row["executed"] if row["failed"] is None else row["failed"]:
            failing = _failing(facts, scope, row, name, failed)
            yield Trouble(key, failing, is_notable=failed >= FAILING_SHARE * row["attempts"])
        if p95 is not None:
            waiting = _waiting(facts, scope, row, name)
            yield Trouble(key, waiting, is_notable=p95 >= limit, lingers=p95 >= limit / 2)


def _failing(facts: Facts, scope: Scope, row: Row, name: str, failed: int) -> Finding:
    affected, origin = row["failed_conversations"], _origin(facts, row, "failing")
    outcomes = listed(f"{row[outcome]:,} {word}" for outcome, word in _FAILURES.items() if row[outcome])
    rate = percent(failed / row["attempts"])
    detail = f"Of {counted(row['attempts'], 'attempt')}: {outcomes}."
    if refusals := row["attempts"] - row["executed"] - failed:
        detail += f" In {refusals:,} of them an authority said no, which is not counted as a failure."
    return Finding(
        kind=FAILING,
        about=origin.id,
        subject=row["tool"],
        severity=severity_of(affected, facts.conversations(scope), at_most="medium"),
        title=f"{name} fail in {rate} of attempts",
        past_title=f"{name} failed in {rate} of attempts",
        size=sized(facts, affected, scope, cases=failed),
        seen=origin.seen,
        meaning=frozenset({"failing remedies"}),
        detail=detail,
        cause=origin.cause,
        next_step="Check that the authority is reachable, and read what was declined.",
        command=_command(facts, scope, row),
        gather=partial(_evidence, facts, scope, row["tool"], "failed_conversations"),
    )


def _waiting(facts: Facts, scope: Scope, row: Row, name: str) -> Finding:
    affected, origin = row["waiting_conversations"], _origin(facts, row, "waiting")
    p95, limit = duration(row["wait_p95_s"]), duration(facts.thresholds["long_wait_s"])
    return Finding(
        kind=WAITING,
        about=origin.id,
        subject=row["tool"],
        severity=severity_of(affected, facts.conversations(scope), at_most="medium"),
        title=f"{name} keep agents waiting: one in twenty takes {p95} or more",
        past_title=f"{name} kept agents waiting: one in twenty took {p95} or more",
        size=sized(facts, affected, scope),
        seen=origin.seen,
        meaning=frozenset({"long waits"}),
        detail=f"Over {counted(row['attempts'], 'attempt')}, the median wait is "
        f"{duration(row['wait_p50_s'])}. A conversation counts if it waited {limit} or more.",
        cause=origin.cause,
        next_step="See whether approvals can be answered sooner, or asked for less often.",
        command=_command(facts, scope, row),
        gather=partial(_evidence, facts, scope, row["tool"], "waiting_conversations"),
    )


def _origin(facts: Facts, row: Row, trouble: str) -> _Origin:
    if row["source"] == "metrics":
        days = facts.ask(remedies, by="day").filter(pl.col("executed") < pl.col("attempts"))
        return _Origin(None, seen_on_days(facts, days["day"]))
    troubled = facts.query("remedy_troubles", facts.scope)
    own = having(troubled, tool=row["tool"], trouble=trouble)
    return _Origin(row["tool"], seen_in(own), next(iter(own["external"]), None))


def _command(facts: Facts, scope: Scope, row: Row) -> str:
    command = "remedies" if row["source"] == "metrics" else "remedies --by tool"
    return facts.command(command, replace(scope, tool=row["tool"] or scope.tool))


def _evidence(facts: Facts, scope: Scope, tool: str | None, affected: str) -> Evidence:
    """`affected` is the column that counts the conversations which had the trouble."""
    own = replace(scope, tool=tool or scope.tool)
    columns = "day attempts executed declined no_answer refused wait_p50_s wait_p95_s"
    exhibit = view(facts, remedies, "day", "Remedy attempts, by day", columns, scope=own)
    each = having(facts.ask(remedies, own, by="tool,conversation"), tool=tool).filter(pl.col(affected) > 0)
    worst = each.sort(pl.col("executed") - pl.col("attempts"), -pl.col("wait_max_s"), maintain_order=True)
    return evidence(facts, exhibit, worst["conversation"].head(3))
