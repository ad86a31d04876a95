"""Gives each figure of a comparison its verdict, and makes the rows of the result."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from appalens.analysis.comparison.figures import Figure
from appalens.analysis.stats.changes import benjamini_hochberg, is_discovery
from appalens.questions.compared import METRICS

OTHER_TRAFFIC = "the traffic may have changed, as the result does not hold like for like"
MANY_TOOLS = "could be chance, given the number of tools compared"

_COLUMNS = {
    **dict.fromkeys(["metric", "tool"], pl.String),
    **dict.fromkeys(["before", "after", "change", "low", "high"], pl.Float64),
    "verdict": pl.String,
    **dict.fromkeys(["margin", "q_value"], pl.Float64),
    **dict.fromkeys(["before_conversations", "after_conversations", "before_n", "after_n"], pl.Int64),
    **dict.fromkeys(["bad_direction", "gate", "reason"], pl.String),
}


def judged(
    figures: Sequence[Figure],
    margin: float | None = None,
    latency_margin: float | None = None,
    fail_on: Sequence[str] = (),
) -> pl.DataFrame:
    """The overall rows, then those of tools, which are tested as a family."""

    def row(figure: Figure, q_value: float | None = None) -> dict[str, Any]:
        metric = METRICS[figure.metric]
        within = metric.margin_at(figure.change.before, rate=margin, relative=latency_margin)
        figure = _borne_out(figure, within)
        change, reason = figure.change, figure.reason
        verdict = figure.presence or change.verdict(within)
        if figure.tool is not None and change.is_clear and not is_discovery(q_value):
            verdict, reason = "inconclusive", MANY_TOOLS
        is_gated = figure.tool is None and metric.name in fail_on
        before_conversations, after_conversations = figure.conversations
        before_n, after_n = figure.sizes
        return {
            "metric": metric.name,
            "tool": figure.tool,
            "before": change.before,
            "after": change.after,
            "change": change.change,
            "low": change.low,
            "high": change.high,
            "verdict": verdict,
            "margin": None if change.change is None else within,
            "q_value": q_value,
            "before_conversations": before_conversations,
            "after_conversations": after_conversations,
            "before_n": before_n,
            "after_n": after_n,
            "bad_direction": metric.bad_direction,
            "gate": _gate(figure, verdict) if is_gated else None,
            "reason": reason,
        }

    overall = {figure.metric: figure for figure in figures if figure.tool is None}
    rows = [row(overall[name]) for name in METRICS if name in overall]
    for name in METRICS:
        of_tools = [figure for figure in figures if figure.metric == name and figure.tool is not None]
        rows += map(row, of_tools, benjamini_hochberg([figure.change.p for figure in of_tools]))
    return pl.DataFrame(rows, _COLUMNS)


def _borne_out(figure: Figure, margin: float) -> Figure:
    """A figure as counted keeps its verdict only if like traffic gives the same. Otherwise its interval
    is widened to hold both results."""
    alike, verdict = figure.like_for_like, figure.change.verdict(margin)
    if alike is None or verdict in ("inconclusive", alike.verdict(margin)):
        return figure
    wider = figure.change.without_interval() if alike.low is None else figure.change.covering(alike)
    return replace(figure, change=wider, reason=figure.reason or OTHER_TRAFFIC)


def _gate(figure: Figure, verdict: str) -> str:
    if figure.change.change is None or figure.is_partial:
        return "not_computable"
    if verdict == METRICS[figure.metric].bad_direction:
        return "failed"
    return "inconclusive" if verdict == "inconclusive" else "passed"
