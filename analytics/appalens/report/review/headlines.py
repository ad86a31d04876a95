"""The figures at the top of a review, and the sentence on the first of them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from appalens.analysis.denials import denials
from appalens.analysis.latency import latency
from appalens.report.labels import ADJUSTED, METRICS
from appalens.report.review.facts import Facts
from appalens.report.review.model import Headline
from appalens.report.values import duration, percent


def headlines(facts: Facts) -> Iterator[Headline]:
    """The denial rate comes with what it holds, since narrowing is routine."""
    known = _compared(facts) if facts.change else _totals(facts)
    latency_metric = "p95_depth_adjusted_s" if "p95_depth_adjusted_s" in known else "p95_s"
    for metric in ("stuck_rate", "block_rate", "denial_rate", "error_rate", latency_metric):
        if metric in known:
            yield replace(known[metric], remark=_remark(facts, known, metric))


def _compared(facts: Facts) -> dict[str, Headline]:
    assert facts.change
    known = {}
    for row in facts.change.table.filter(pl.col("tool").is_null()).drop_nulls("after").to_dicts():
        metric, verdict = row["metric"], row["verdict"]
        if metric in METRICS:
            worse = verdict == row["bad_direction"] if verdict in ("up", "down") else None
            known[metric] = Headline(metric, METRICS[metric], row["after"], row["before"], verdict, worse)
    return known


def _totals(facts: Facts) -> dict[str, Headline]:
    if "appa" not in facts.producers:
        return {}
    totals = facts.row(denials) | facts.row(latency)
    return {
        metric: Headline(metric, METRICS[metric], value)
        for metric, value in totals.items()
        if metric in METRICS and value is not None
    }


def _remark(facts: Facts, known: dict[str, Headline], metric: str) -> str | None:
    if metric == "denial_rate" and "appa" in facts.producers:
        return "includes routine narrowing"
    if metric == "p95_s" and facts.row(latency)["source"] == "metrics":
        return "estimated from buckets"
    plain, adjusted = known[metric], known.get(ADJUSTED.get(metric, ""))
    if adjusted and plain.verdict in ("up", "down") and adjusted.verdict != plain.verdict:
        return f"{adjusted.verdict} at {adjusted.label.partition(' at ')[2]}"
    return None


def since_the_change(figures: list[Headline]) -> str | None:
    """What the change did to the leading figure, if there was a change."""
    if not figures or figures[0].before is None:
        return None
    lead = figures[0]
    show = duration if lead.metric.endswith("_s") else percent
    before, after, name = show(lead.before), show(lead.value), lead.label.lower()
    if not name.endswith("s"):
        name = f"the {name}"
    if lead.verdict == "up":
        sentence = f"Since the change, {name} rose from {before} to {after}"
    elif lead.verdict == "down":
        sentence = f"Since the change, {name} fell from {before} to {after}"
    elif lead.verdict == "same":
        sentence = f"The change left {name} about the same ({before} to {after})"
    else:
        sentence = f"The data cannot say whether the change moved {name} ({before} to {after})"
    return f"{sentence} ({lead.remark})." if lead.remark else f"{sentence}."
