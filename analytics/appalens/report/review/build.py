"""Puts a review together."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import polars as pl

from appalens.analysis import awp
from appalens.analysis.denials import denials
from appalens.analysis.latency import latency
from appalens.analysis.scope import PRODUCERS, Filters, resolve
from appalens.analysis.sessions import sessions
from appalens.errors import UsageError, check_choice
from appalens.policy.traffic.registry import Reading
from appalens.policy.wording import counted
from appalens.report.labels import ADJUSTED, METRICS
from appalens.report.review.commands import Commands
from appalens.report.review.facts import Facts
from appalens.report.review.findings import find
from appalens.report.review.findings.edits import OPENED_FLOW
from appalens.report.review.findings.ranking import Ranked, rank
from appalens.report.review.model import Content, Headline
from appalens.report.review.policies import Policies
from appalens.report.review.sections import sections
from appalens.report.values import duration, percent
from appalens.store.database import Database


def build(
    db: Database,
    store: Path,
    filters: Filters,
    sides: tuple[str | None, str | None],
    policy_files: Sequence[str],
    reading: Reading,
) -> Content:
    scope = resolve(db, filters | {"producer": "appa"})
    if (only := filters.get("producer")) is not None:
        check_choice("producer", only, PRODUCERS)
        if only != "appa" and (scope.policies or scope.tool is not None):
            raise UsageError(f"a review of {only} cannot be filtered by policy or tool")
    facts = Facts(db, scope, Commands(store, dict(db.rows("scope/policies"))), only, sides)
    policies = Policies(facts, policy_files, reading)
    ranked, headlines, times = rank(find(facts, policies)), list(_headlines(facts)), list(_times(facts))
    change = facts.change
    return Content(
        summary=_summary(facts, ranked, headlines),
        first_time=min(times, default=None),
        last_time=max(times, default=None),
        holds=list(_holds(facts)),
        producers=facts.producers,
        filters=facts.command.filters(scope) | ({"producer": only} if only else {}),
        sides=(facts.name(change.before), facts.name(change.after)) if change else None,
        headlines=headlines,
        findings=[replace(each, evidence=each.gather()) for each in ranked.top],
        more_findings=ranked.more,
        unlisted_findings=len(ranked.unlisted),
        sections=sections(facts, policies),
        notes=policies.notes,
    )


def _summary(facts: Facts, ranked: Ranked, headlines: list[Headline]) -> str:
    if not facts.producers and not ranked.top:
        return "There is nothing to review: no record of OpenAPPA, acp-runtime or AWP matches."
    sentences = []
    if facts.change and headlines and headlines[0].before is not None:
        lead, name = headlines[0], headlines[0].label.lower()
        before, after = map(duration if lead.metric.endswith("_s") else percent, (lead.before, lead.value))
        name = name if name.endswith("s") else f"the {name}"
        sentences.append(
            {
                "up": f"Since the change, {name} rose from {before} to {after}.",
                "down": f"Since the change, {name} fell from {before} to {after}.",
                "same": f"The change left {name} about the same ({before} to {after}).",
            }.get(
                lead.verdict or "",
                f"The data cannot say whether the change moved {name} ({before} to {after}).",
            )
        )
        if lead.remark:
            sentences[0] = f"{sentences[0][:-1]} ({lead.remark})."
    if any(each.kind is OPENED_FLOW for each in ranked.top):
        sentences.append(
            f"The new policy{' also' * bool(sentences)} lets through flows that the old one held back."
        )
    others = sum(each.status == "open" for each in ranked.more)
    if ranked.top:
        count = ("One finding", *(f"{n} findings" for n in ("Two", "Three", "Four", "Five")))[
            len(ranked.top) - 1
        ]
        sentences.append(f"{count} to look at{' first' * bool(others)}.")
    else:
        sentences.append(
            "A quiet period: nothing needs attention" + ", apart from minor points" * bool(others) + "."
        )
    return " ".join(sentences)


def _headlines(facts: Facts) -> Iterator[Headline]:
    """The denial rate only stands in for the block rate, and then says that it holds narrowing."""
    if facts.change:
        rows = facts.change.table.filter(pl.col("tool").is_null()).drop_nulls("after").to_dicts()
        known = {
            row["metric"]: (
                row["after"],
                row["before"],
                row["verdict"],
                row["verdict"] == row["bad_direction"] if row["verdict"] in ("up", "down") else None,
            )
            for row in rows
        }
    elif "appa" in facts.producers:
        totals = facts.row(denials) | facts.row(latency)
        known = {name: (value, None, None, None) for name, value in totals.items() if value is not None}
    else:
        return
    denial = "block_rate" if "block_rate" in known else "denial_rate"
    depth = "p95_depth_adjusted_s" if "p95_depth_adjusted_s" in known else "p95_s"
    for metric in ("stuck_rate", denial, "error_rate", depth):
        if metric in known:
            remark = None
            if metric == "denial_rate" and "appa" in facts.producers:
                remark = "includes routine narrowing"
            elif metric == "p95_s" and facts.row(latency)["source"] == "metrics":
                remark = "estimated from buckets"
            elif (adjusted := ADJUSTED.get(metric)) in known and known[metric][2] in ("up", "down"):
                verdict, basis = known[adjusted][2], METRICS[str(adjusted)].partition(" at ")[2]
                remark = None if verdict == known[metric][2] else f"{verdict} at {basis}"
            yield Headline(metric, METRICS[metric], *known[metric], remark)


def _holds(facts: Facts) -> Iterator[str]:
    if "appa" in facts.producers:
        total = facts.row(denials)
        within = f" in {counted(total['conversations'], 'conversation')}" if total["conversations"] else ""
        yield counted(total["checks"], "APPA check") + within
    if "acp" in facts.producers:
        yield counted(int(facts.ask(sessions, facts.of("acp"), by="total")["sessions"].sum()), "ACP session")
    if "awp" in facts.producers:
        yield counted(facts.ask(awp.runs, facts.of("awp"), by=None)["parent_run_id"].null_count(), "AWP run")


def _times(facts: Facts) -> Iterator[datetime]:
    if "appa" in facts.producers:
        yield from filter(None, (facts.extent["first_time"], facts.extent["last_time"]))
    if "acp" in facts.producers:
        total = facts.ask(sessions, facts.of("acp"), by="total")
        yield from filter(None, (*total["first_time"], *total["last_time"]))
    if "awp" in facts.producers:
        runs = facts.ask(awp.runs, facts.of("awp"), by=None)
        yield from filter(None, (*runs["start_time"], *runs["end_time"]))
