"""The figures at the top of a review, and the sentence that says what the change did to the first."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from appalens.analysis.denials import denials
from appalens.analysis.latency import latency
from appalens.questions.compared import METRICS
from appalens.report.comparison import shown_as
from appalens.report.review.blame import MOVED, basis_of, traffic_changed
from appalens.report.review.facts import Facts, Row
from appalens.report.review.model import Headline
from appalens.report.review.policies import Policies
from appalens.report.review.producers import review_of

_AT_EQUAL_DEPTH = "p95_depth_adjusted_s"
_VERBS = {"up": "rose", "down": "fell"}


def headlines(facts: Facts, policies: Policies) -> Iterator[Headline]:
    """The denial rate comes with what it holds, since narrowing is routine."""
    rows = _compared(facts)
    if facts.change:
        values = {metric: row["after"] for metric, row in rows.items()}
    elif "appa" in facts.producers:
        totals = facts.row(denials) | facts.row(latency)
        values = {name: value for name, value in totals.items() if value is not None}
    else:
        return
    for named in review_of(facts.later.scope.producer if facts.later else "appa").headlines:
        metric = _AT_EQUAL_DEPTH if named == "p95_s" and _AT_EQUAL_DEPTH in values else named
        if metric not in values:
            continue
        headline = Headline(metric, METRICS[metric].label, values[metric])
        if metric in rows:
            headline = _with_verdict(headline, rows, traffic_changed(rows, metric, policies))
        if metric == "denial_rate" and "appa" in facts.producers:
            headline = replace(headline, remark="includes routine narrowing")
        elif metric == "p95_s" and facts.row(latency)["source"] == "metrics":
            headline = replace(headline, remark="estimated from buckets")
        yield headline


def since_the_change(facts: Facts, policies: Policies, figures: list[Headline]) -> str | None:
    """What the change did to the leading figure, if there was a change."""
    if not facts.later or not figures or figures[0].before is None:
        return None
    rows, lead = _compared(facts), figures[0]
    name = lead.label.lower()
    if not name.partition(" per ")[0].endswith("s"):
        name = f"the {name}"
    moved = _from_to(rows[lead.metric])
    if why := traffic_changed(rows, lead.metric, policies):
        return f"The traffic changed: {name} went from {moved}, but {why}."
    since = f"With {facts.later.label}" if facts.later.cohort else "Since the change"
    judged = _judged(rows, lead.metric)
    if judged["verdict"] in MOVED and judged["verdict"] != rows[lead.metric]["verdict"]:
        verb, basis = _VERBS[judged["verdict"]], basis_of(judged["metric"])
        return f"{since}, {name} {verb} from {_from_to(judged)} at {basis} ({moved} as counted)."
    remark = f" ({lead.remark})" if lead.remark else ""
    if lead.verdict in MOVED:
        return f"{since}, {name} {_VERBS[lead.verdict]} from {moved}{remark}."
    if lead.verdict == "same":
        return f"The change left {name} about the same ({moved}){remark}."
    return f"The data cannot say whether the change moved {name} ({moved}){remark}."


def _compared(facts: Facts) -> dict[str, Row]:
    """The overall rows that have a value after the change, by metric."""
    if not facts.change:
        return {}
    overall = facts.change.table.filter(pl.col("tool").is_null()).drop_nulls("after")
    return {row["metric"]: row for row in overall.to_dicts()}


def _judged(rows: dict[str, Row], metric: str) -> Row:
    """The row whose verdict counts: the adjusted one, where it has an interval."""
    adjusted = rows.get(METRICS[metric].adjusted or "")
    return adjusted if adjusted and adjusted["low"] is not None else rows[metric]


def _with_verdict(headline: Headline, rows: dict[str, Row], traffic: str | None) -> Headline:
    """The values are as counted. The verdict is the change's, so it allows for the traffic."""
    plain, judged = rows[headline.metric], _judged(rows, headline.metric)
    headline = replace(headline, before=plain["before"], verdict=judged["verdict"])
    if traffic:
        verdict = "inconclusive" if judged["verdict"] in MOVED else judged["verdict"]
        return replace(headline, verdict=verdict, remark="the traffic changed")
    if judged["verdict"] in MOVED:
        headline = replace(headline, worse=judged["verdict"] == judged["bad_direction"])
        if judged["verdict"] != plain["verdict"]:
            return replace(headline, remark=f"{_from_to(judged)} at {basis_of(judged['metric'])}")
    return headline


def _from_to(row: Row) -> str:
    show = shown_as(row["metric"])
    return f"{show(row['before'])} to {show(row['after'])}"
