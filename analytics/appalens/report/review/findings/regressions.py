"""The metrics that got worse."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from appalens.analysis.denials import denials
from appalens.policy.finding_ids import finding_id
from appalens.policy.wording import counted
from appalens.report.comparison import moved_tools, readable
from appalens.report.labels import ADJUSTED, METRICS
from appalens.report.review.facts import Facts, Row
from appalens.report.review.findings.common import evidence
from appalens.report.review.model import Finding, Kind, Rank, Severity, Size
from appalens.report.review.policies import Policies
from appalens.report.review.sections.comparing import changes_exhibit

REGRESSION = Kind("regression", Rank.BLOCKS, is_effect=True)

NOTABLE_GROWTH = 0.25
_WATCHED = (
    *ADJUSTED,
    *(
        "error_rate",
        "remedy_success_rate",
        "external_no_answer_rate",
        "store_failure_rate",
        "hook_refusal_rate",
    ),
)


def regressions(facts: Facts, policies: Policies) -> Iterator[Finding]:
    """A rise that the adjusted metric does not confirm may be the traffic's doing, and ranks lower."""
    if not facts.comparison:
        return
    table = facts.comparison.table
    overall = {row["metric"]: row for row in table.filter(pl.col("tool").is_null()).to_dicts()}
    for metric in _WATCHED:
        if metric == "denial_rate" and overall["block_rate"]["change"] is not None:
            continue  # the rest of it is routine narrowing
        rows = [
            overall[name]
            for name in (metric, ADJUSTED.get(metric))
            if name and overall[name]["low"] is not None
        ]
        if worse := [row for row in rows if row["verdict"] == row["bad_direction"]]:
            yield _regression(facts, worse[0], rows, confirmed=worse[-1] is rows[-1])
    for row in moved_tools(table).filter(pl.col("metric") != "narrowing_rate", verdict="up").to_dicts():
        found = _regression(facts, row, [row], confirmed=True)
        if row["metric"] == "denial_rate" and facts.comparison.after.scope.producer == "appa":
            found = replace(found, severity="low", detail=f"{found.detail} That may be routine narrowing.")
        yield found


def _regression(facts: Facts, row: Row, related: list[Row], *, confirmed: bool) -> Finding:
    assert facts.comparison
    rows = pl.DataFrame(related, facts.comparison.table.schema)
    texts = readable(rows).to_dicts()
    text, tool = texts[related.index(row)], row["tool"]
    when = "after the change" if facts.change else "in the second half of the period"
    moved = f"{'rose' if row['verdict'] == 'up' else 'fell'} from {text['before']} to {text['after']}"
    sentences = [
        f"{METRICS[each['metric']]}: {each['change']} (95% interval {each['interval']}), {each['verdict']}."
        for each in texts
    ]
    if not confirmed:
        sentences.append("So the traffic may have changed, rather than the policy's effect.")
    measured = row["after_conversations"]
    exhibit = changes_exhibit(facts, "regression", "The change, with its interval", rows, notes=())
    return Finding(
        kind=REGRESSION,
        about=finding_id(REGRESSION.name, related[0]["metric"], tool),
        severity=_gravity(row, leads=confirmed and facts.change is not None and tool is None),
        subject=tool or row["metric"],
        title=f"{METRICS[row['metric']]}{f' of {tool}' if tool else ''} {moved} {when}",
        size=Size(
            f"measured on {counted(measured, 'conversation')}" if measured else "conversations unknown"
        ),
        seen=facts.period(facts.comparison.after.scope),
        detail=" ".join(sentences),
        next_step="Check whether that was meant, and what else changed: the comparison is observational.",
        command=facts.compare_command(),
        gather=lambda: evidence(facts, exhibit, _regressed(facts, row)),
    )


def _gravity(row: Row, *, leads: bool) -> Severity:
    """With enough traffic any change is significant, so its size decides."""
    if abs(row["change"]) >= row["margin"]:
        return "high" if leads and not row["metric"].endswith("_s") else "medium"
    return "medium" if abs(row["change"]) >= NOTABLE_GROWTH * row["before"] else "low"


def _regressed(facts: Facts, row: Row) -> list[str]:
    """The later conversations with the most of what the metric counts, where `denials` counts it."""
    counts = {"stuck": "stuck_conversations", "block": "blocked", "denial": "denied", "error": "errors"}
    if not facts.comparison or not (count := counts.get(row["metric"].partition("_")[0])):
        return []
    scope = facts.comparison.after.scope
    scope = scope if row["tool"] is None else replace(scope, tool=row["tool"])
    rows = facts.ask(denials, scope, by="conversation").filter(pl.col(count) > 0)
    return rows.sort(count, descending=True, maintain_order=True)["conversation"].to_list()
