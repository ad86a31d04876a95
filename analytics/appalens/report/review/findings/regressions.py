"""The metrics that got worse."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from appalens.analysis.comparison import Comparison
from appalens.analysis.denials import denials
from appalens.analysis.scope import Scope
from appalens.english import counted
from appalens.policy.finding_ids import finding_id
from appalens.questions.compared import METRICS, traffic_of
from appalens.questions.metric import Quantity
from appalens.report.comparison import moved_tools, readable
from appalens.report.review.facts import Facts, Row
from appalens.report.review.findings.common import evidence, sized
from appalens.report.review.model import Finding, Kind, Rank, Severity, Size
from appalens.report.review.policies import Policies
from appalens.report.review.sections.comparing import changes_exhibit

REGRESSION = Kind("regression", Rank.BLOCKS, is_effect=True)

NOTABLE_GROWTH = 0.25
# What a policy's rules decide. Times and faults can move with a deployment whose rules are the same.
_DECIDED_BY_RULES = ("stuck_rate", "block_rate", "denial_rate")


def regressions(facts: Facts, policies: Policies) -> Iterator[Finding]:
    """The verdicts of `compare` already allow for a change of traffic."""
    if not (comparison := facts.comparison):
        return
    table, later = comparison.table, comparison.after.scope
    overall = {row["metric"]: row for row in table.filter(pl.col("tool").is_null()).to_dicts()}
    has_block_rate = "block_rate" in overall and overall["block_rate"]["change"] is not None
    for name, metric in METRICS.items():
        if not metric.watched or name not in overall:
            continue
        if name == "hook_refusal_rate" and facts.scope.tools:
            continue  # hooks name no tool
        if name == "denial_rate" and has_block_rate:
            continue  # the rest of it is routine narrowing
        if name == "remedy_success_rate" and _is_only_declined(overall):
            continue
        if rules_cannot_explain(name, policies):
            continue
        related = [overall[each] for each in (name, metric.adjusted) if each in overall]
        rows = [row for row in related if row["low"] is not None]
        if worse := [row for row in rows if row["verdict"] == row["bad_direction"]]:
            yield _regression(facts, comparison, worse[0], rows)
    for row in moved_tools(table).filter(pl.col("metric") != "narrowing_rate", verdict="up").to_dicts():
        if rules_cannot_explain(row["metric"], policies):
            continue
        found = _regression(facts, comparison, row, [row])
        if row["metric"] == "denial_rate" and later.producer == "appa":
            found = replace(found, severity="low", detail=f"{found.detail} Those may be routine warnings.")
        yield found


def rules_cannot_explain(metric: str, policies: Policies) -> bool:
    """Whether rules decide `metric`, and the texts of the two policies mean the same."""
    has_two_sides = bool(policies.old and policies.old.scope and policies.new and policies.new.scope)
    if metric not in _DECIDED_BY_RULES or not has_two_sides or policies.diff is None:
        return False
    return policies.diff.is_empty()


def _is_only_declined(overall: dict[str, Row]) -> bool:
    """Whether remedies succeed less only because authorities say no more often, as they are meant to."""
    rose = {name for name, row in overall.items() if name.startswith("remedy_") and row["verdict"] == "up"}
    return rose == {"remedy_declined_share"}


def _regression(facts: Facts, comparison: Comparison, row: Row, related: list[Row]) -> Finding:
    rows, later = pl.DataFrame(related, comparison.table.schema), comparison.after.scope
    texts = readable(rows).to_dicts()
    text, tool = texts[related.index(row)], row["tool"]
    name = METRICS[related[0]["metric"]].label + (f" of {tool}" if tool else "")
    moved = f"{'rose' if row['verdict'] == 'up' else 'fell'} from {text['before']} to {text['after']}"
    if tool or row is not related[0]:
        moved += ", like for like,"
    sentences = [
        f"{METRICS[each['metric']].label}: {each['change']} (95% interval {each['interval']}), "
        f"{each['verdict']}."
        for each in texts
    ]
    leads = facts.change is not None and tool is None
    if related[0]["metric"] == "stuck_rate":
        totals = facts.row(denials, later)
        if refused := totals["refused_conversations"]:
            sentences.append(f"In {refused:,} of them an approval was refused, which is the policy working.")
            leads = leads and 2 * refused < totals["stuck_conversations"]
    own = replace(later, tool=tool or later.tool)
    affected = _regressed(facts, own, row["metric"])
    size, counts = sized(facts, len(affected) or None, later), []
    if later.producer != "appa":
        size = replace(size, command=None)
        if (among := row["after_conversations"]) is not None:
            size = Size(f"over {counted(among, traffic_of(later.producer).conversation)}")
    elif affected:
        counts = [facts.command("denials", own), facts.command("denials --by conversation", own)]
    exhibit = changes_exhibit(facts, "regression", "The change, with its interval", rows, notes=())
    return Finding(
        kind=REGRESSION,
        about=finding_id(REGRESSION.name, related[0]["metric"], tool),
        severity=_gravity(row, leads=leads),
        subject=tool or row["metric"],
        title=f"{name} {moved} {_when(facts)}",
        size=size,
        seen=facts.period(later),
        detail=" ".join(sentences),
        next_step="Check whether that was meant. Something else that changed then could be the cause.",
        command=facts.compare_command(wide=len(related) > 1),
        more_commands=counts,
        gather=lambda: evidence(facts, exhibit, affected),
    )


def _when(facts: Facts) -> str:
    if facts.later is None:
        return "in the second half of the period"
    return f"with {facts.later.label}" if facts.later.cohort else "after the change"


def _gravity(row: Row, *, leads: bool) -> Severity:
    """With enough traffic any change is significant, so its size decides."""
    if abs(row["change"]) >= row["margin"]:
        return "high" if leads and METRICS[row["metric"]].unit is Quantity.RATE else "medium"
    return "medium" if abs(row["change"]) >= NOTABLE_GROWTH * row["before"] else "low"


def _regressed(facts: Facts, scope: Scope, metric: str) -> list[str]:
    """The later conversations that have what the metric counts, those with the most first."""
    if scope.traits:
        return []  # only a comparison can tell such sides apart
    rate = metric.partition("_")[0]
    return facts.query("troubled_conversations", scope, rate=rate)["conversation"].to_list()
