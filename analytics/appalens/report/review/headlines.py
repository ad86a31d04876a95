"""The figures at the top of a review, and the sentence that says what the change did to the first."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from appalens.analysis.denials import denials
from appalens.analysis.latency import latency
from appalens.questions.compared import METRICS
from appalens.report.comparison import shown_as
from appalens.report.review.facts import Facts, Row
from appalens.report.review.findings.regressions import rules_cannot_explain
from appalens.report.review.model import Headline
from appalens.report.review.policies import Policies
from appalens.report.review.producers import review_of

_VERBS = {"up": "rose", "down": "fell"}
# What each of APPA's figures counts, for a reader who has not seen the manual.
_MEANINGS = {
    "stuck_rate": "never got past a block",
    "block_rate": "calls that did not meet their rule",
    "denial_rate": "blocks, plus warnings that the agent accepts to go on",
    "error_rate": "calls that APPA could not decide",
    "p95_s": "95 of 100 calls are checked within it",
}
_SAME_RULES = "the two policies mean the same"


def headlines(facts: Facts, policies: Policies) -> Iterator[Headline]:
    """Each has the values and the verdict of its own row in `compare`."""
    rows = _compared(facts)
    if facts.change:
        values = {metric: row["after"] for metric, row in rows.items()}
    elif "appa" in facts.producers:
        totals = facts.row(denials) | facts.row(latency)
        values = {name: value for name, value in totals.items() if value is not None}
    else:
        return
    producer = facts.later.scope.producer if facts.later else "appa"
    for metric in review_of(producer).headlines:
        if metric not in values:
            continue
        remarks = [_MEANINGS[metric]] if producer == "appa" else []
        if metric == "stuck_rate" and (refused := facts.row(denials, facts.now)["refused_conversations"]):
            remarks.append(f"in {refused:,} of them an approval was refused")
        elif metric == "p95_s" and facts.row(latency)["source"] == "metrics":
            remarks.append("estimated from buckets")
        headline = Headline(metric, METRICS[metric].label, values[metric])
        if row := rows.get(metric):
            headline = replace(headline, before=row["before"], verdict=row["verdict"])
            if row["verdict"] in _VERBS and rules_cannot_explain(metric, policies):
                remarks.append(_SAME_RULES)
            elif row["verdict"] in _VERBS:
                headline = replace(headline, worse=row["verdict"] == row["bad_direction"])
            elif hidden := _hidden_move(rows, metric):
                remarks.append(f"like for like it {_VERBS[hidden['verdict']]} from {_from_to(hidden)}")
        yield replace(headline, remark="; ".join(remarks) or None)


def since_the_change(facts: Facts, policies: Policies, figures: list[Headline]) -> str | None:
    """What the change did to the leading figure, if there was a change."""
    if not facts.later or not figures or figures[0].before is None:
        return None
    rows, lead = _compared(facts), figures[0]
    name = lead.label.lower()
    if not name.partition(" per ")[0].endswith("s"):
        name = f"the {name}"
    row, hidden = rows[lead.metric], _hidden_move(rows, lead.metric)
    moved = _from_to(row)
    if (row["verdict"] in _VERBS or hidden) and rules_cannot_explain(lead.metric, policies):
        return f"The traffic changed: {name} went from {moved}, but {_SAME_RULES}."
    since = f"With {facts.later.label}" if facts.later.cohort else "Since the change"
    if hidden:
        verb = _VERBS[hidden["verdict"]]
        return f"{since}, {name} {verb} from {_from_to(hidden)} like for like ({moved} as counted)."
    if row["verdict"] in _VERBS:
        return f"{since}, {name} {_VERBS[row['verdict']]} from {moved}."
    if row["verdict"] == "same":
        return f"The change left {name} about the same ({moved})."
    why = f": {row['reason']}" if row["reason"] else ""
    return f"The data cannot say whether the change moved {name} ({moved}){why}."


def _compared(facts: Facts) -> dict[str, Row]:
    """The overall rows that have a value after the change, by metric."""
    if not facts.change:
        return {}
    overall = facts.change.table.filter(pl.col("tool").is_null()).drop_nulls("after")
    return {row["metric"]: row for row in overall.to_dicts()}


def _hidden_move(rows: dict[str, Row], metric: str) -> Row | None:
    """The like-for-like row of `metric`, if it shows a move that the row as counted does not."""
    adjusted = rows.get(METRICS[metric].adjusted or "")
    if adjusted and adjusted["verdict"] in _VERBS and adjusted["verdict"] != rows[metric]["verdict"]:
        return adjusted
    return None


def _from_to(row: Row) -> str:
    show = shown_as(row["metric"])
    return f"{show(row['before'])} to {show(row['after'])}"
