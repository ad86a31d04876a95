"""Draws the chart that a question declares.

A question that needs more than bars or counts names a function of this module with `Drawn`. That function
gets the rows and the names of their key columns.
"""

from __future__ import annotations

from collections.abc import Sequence

import altair as alt
import polars as pl

from appalens.errors import UsageError
from appalens.questions import catalog
from appalens.questions.appa import DENIAL_KINDS, FUNNEL_STEPS
from appalens.questions.dimensions import PERIODS
from appalens.questions.question import Bars, Counts, Drawn
from appalens.report.charts.points import nothing, present
from appalens.report.charts.rows import bars, changes, grid, quantiles, steps
from appalens.report.charts.series import daily, events, histogram, lines
from appalens.report.charts.theme import Chart, themed
from appalens.report.comparison import Axis
from appalens.report.labels import METRICS, heading
from appalens.table import Table

DENIED = (*DENIAL_KINDS, "kind_unknown", "errors")
_SCORES = ("confidence", "critique_score", "evaluation_score")


def chart_for(name: str, rows: pl.DataFrame) -> Chart:
    """An Altair chart of what the method `name` of `Lens` returned."""
    question = rows.declaration if isinstance(rows, Table) and rows.declaration.chart else catalog.find(name)
    if question is None or question.chart is None:
        raise UsageError(f"the result of {name or 'this call'} has no chart; read it as a table")
    if rows.is_empty():
        return nothing()
    try:
        return _draw(question.chart, pl.DataFrame(rows.get_columns()), question.keys_in(rows.columns))
    except pl.exceptions.ColumnNotFoundError as error:
        missing = str(error).splitlines()[0]
        raise UsageError(f"the chart of {name} needs all the result's columns ({missing})") from None


def _draw(chart: Bars | Counts | Drawn, rows: pl.DataFrame, keys: list[str]) -> Chart:
    match chart:
        case Bars():
            names, parts = chart.names or keys, chart.parts
            if chart.stack_by:
                rows = _spread(rows, names, chart.stack_by, *parts)
                parts = tuple(rows.columns[len(names) :])
            return bars(rows, names, parts, chart.axis, color_by=chart.color_by)
        case Counts():
            return counts(rows, keys, total=chart.total, parts=chart.parts, unit=heading(chart.total))
        case Drawn():
            drawn: Chart = globals()[chart.function](rows, keys)
            return drawn


def _spread(rows: pl.DataFrame, names: Sequence[str], across: str, count: str) -> pl.DataFrame:
    """A row for each name, the largest first, with a column for each value of `across`."""
    named = rows.with_columns(pl.col(across).fill_null("unknown"))
    wide = named.pivot(across, index=names, values=count, aggregate_function="sum", sort_columns=True)
    return wide.sort(pl.sum_horizontal(pl.exclude(names)), descending=True, maintain_order=True)


def counts(
    rows: pl.DataFrame, keys: list[str], *, total: str, parts: Sequence[str], unit: str, line: str = ""
) -> Chart:
    """Counts made of `parts`. By a period and something else, a line of `line` (or `total`) for each name."""
    if not keys:
        return steps(rows.select(present(rows, parts) or total).row(0, named=True), unit)
    followed = line or total
    parts = present(rows, parts) or [followed]
    period = _period(keys)
    if period is None:
        return bars(rows, keys, parts, unit)
    if keys == ["day"]:
        return daily(rows, parts, unit)
    others = [key for key in keys if key != period]
    if not others:
        return lines(rows, period, [], parts, unit)
    heaviest = rows.sort(pl.col(followed).sum().over(others), descending=True, maintain_order=True)
    return lines(heaviest, period, others, [followed], f"{line} checks" if line else unit)


def _period(keys: list[str]) -> str | None:
    """The shortest period among the keys."""
    return next((period for period in PERIODS if period in keys), None)


def denials(rows: pl.DataFrame, keys: list[str]) -> Chart:
    along_time = _period(keys) is not None
    if "gap" in keys and len(keys) > 1 and not along_time:
        return grid(rows, [key for key in keys if key != "gap"], "gap", "denied", "blocked checks by reason")
    if not present(rows, [*DENIAL_KINDS, "kind_unknown"]):  # ACP and AWP have no kinds of denial
        return counts(rows, keys, total="checks", parts=("denied", "errors"), unit="checks", line="denied")
    if keys and not along_time:
        refused = pl.sum_horizontal(DENIED)
        rows = rows.filter(refused > 0).sort(refused, descending=True, maintain_order=True)
    return counts(rows, keys, total="checks", parts=DENIED, unit="checks", line="denied")


def latency(rows: pl.DataFrame, keys: list[str]) -> Chart:
    for along in (*PERIODS, "depth", "depth_band"):
        if along in keys:
            others = [key for key in keys if key != along]
            unit = "p95 check time" if others else "check time"
            return lines(rows, along, others, ["p50_s", "p95_s"], unit)
    return quantiles(rows, keys, ["p50_s", "p95_s", "p99_s"], "check time")


def latency_distribution(rows: pl.DataFrame, keys: list[str]) -> Chart:
    return histogram(rows, {})


def remedy_funnel(rows: pl.DataFrame, keys: list[str]) -> Chart:
    if not keys:
        return steps(rows.select(FUNNEL_STEPS).row(0, named=True), "denials")
    if rows["offered"].has_nulls() or rows["allowed"].has_nulls():
        return counts(rows, keys, total="denied", parts=(), unit="denials")
    denied, offered, attempted, executed, allowed = (pl.col(step).fill_null(0) for step in FUNNEL_STEPS)
    ended = {
        "allowed": allowed,
        "executed, then not allowed": executed - allowed,
        "not executed": attempted - executed,
        "not attempted": offered - attempted,
        "no offer": denied - offered,
    }
    return counts(
        rows.select(*keys, "denied", **ended), keys, total="denied", parts=list(ended), unit="denials"
    )


def stuck_conversations(rows: pl.DataFrame, keys: list[str]) -> Chart:
    tools = rows.group_by("tool").agg(conversations=pl.len())
    most_first = tools.sort("conversations", "tool", descending=[True, False])
    return bars(most_first, ["tool"], ["conversations"], "stuck conversations")


def timeline(rows: pl.DataFrame, keys: list[str]) -> Chart:
    return events(rows)


def metrics(rows: pl.DataFrame, keys: list[str]) -> Chart:
    return counts(
        rows.drop_nulls("total").select(*keys, "total"), keys, total="total", parts=(), unit="count"
    )


def compare(rows: pl.DataFrame, keys: list[str]) -> Chart:
    overall = rows.filter(pl.col("tool").is_null(), pl.col("metric").is_in(list(METRICS)))
    rows = (overall if overall.height else rows).drop_nulls("change")
    panels = [changes(part) for part in (axis.rows(rows) for axis in Axis) if part.height]
    if len(panels) < 2:
        return panels[0] if panels else nothing()
    return themed(alt.vconcat(*panels).resolve_scale(color="independent"))


def flows(rows: pl.DataFrame, color_by: str | None) -> Chart:
    """Conversations by source and sink."""
    flow = pl.concat_str("source", "sink", separator=" → ", ignore_nulls=True)
    rows = rows.with_columns(flow=flow)
    if color_by == "new":
        words = {True: "new", False: "not new"}
        rows = rows.with_columns(
            pl.col("new").replace_strict(words, default="unknown", return_dtype=pl.String)
        )
    return bars(rows, ["flow", "label"], ["conversations"], "conversations", color_by=color_by)


def policy_simulate(rows: pl.DataFrame, keys: list[str]) -> Chart:
    changed = rows.filter(pl.col("change") != "unchanged")
    changed = (changed if changed.height else rows).with_columns(pl.col("change").str.replace_all("_", " "))
    return bars(changed, ["tool", "was", "change"], ["checks"], "checks", color_by="change")


def policy_propose(rows: pl.DataFrame, keys: list[str]) -> Chart:
    parts = {name: f"{name}_conversations" for name in ("freed", "maybe_freed", "remediable")}
    return bars(
        rows.filter(pl.col("option") > 0).with_columns(**parts), ["change"], list(parts), "conversations"
    )


def policy_flows(rows: pl.DataFrame, keys: list[str]) -> Chart:
    return flows(rows, color_by="new")


def policy_opened(rows: pl.DataFrame, keys: list[str]) -> Chart:
    return flows(rows, color_by="now")


def turns(rows: pl.DataFrame, keys: list[str]) -> Chart:
    outcomes = {name: pl.col(f"turns_{name}") for name in ("completed", "failed", "cancelled")}
    outcomes["other"] = pl.col("turns") - pl.sum_horizontal(outcomes.values())
    return counts(
        rows.select(*keys, "turns", **outcomes), keys, total="turns", parts=list(outcomes), unit="turns"
    )


def session_latency(rows: pl.DataFrame, keys: list[str]) -> Chart:
    return quantiles(rows, keys, ["p50_s", "p95_s", "without_wait_p95_s"], "time")


def budgets(rows: pl.DataFrame, keys: list[str]) -> Chart:
    fullest = rows.drop_nulls("used_share").sort("used_share", descending=True, maintain_order=True)
    state = pl.when("exceeded").then(pl.lit("over budget")).otherwise(pl.lit("within budget"))
    return bars(fullest.with_columns(state=state), keys, ["used_share"], "budget used", color_by="state")


def iterations(rows: pl.DataFrame, keys: list[str]) -> Chart:
    if rows["run_id"].n_unique() == 1:
        return lines(rows, "iteration", [], _SCORES, "score")
    return lines(rows, "iteration", ["run_id"], ["confidence"], "workers' confidence")


def any_rows(rows: pl.DataFrame, keys: list[str]) -> Chart:
    """The first number of each row: along its time if it has one, else beside its other columns."""
    # The user named the columns, so a name says nothing about a unit. With a space, none is a known name.
    rows = rows.rename(lambda name: f"{name} ")
    numbers = [column.name for column in rows if column.dtype.is_numeric()]
    times = [column.name for column in rows if column.dtype in (pl.Date, pl.Datetime)]
    names = [name for name in rows.columns if name not in (*numbers, *times)]
    if not numbers:
        raise UsageError("these rows hold no number to draw; select one, such as count(*)")
    if times:
        return lines(rows, times[0], names, numbers[:1], heading(numbers[0]))
    if names:
        return bars(rows, names, numbers[:1], heading(numbers[0]))
    if rows.height > 1 and numbers[1:]:
        return lines(rows, numbers[0], [], numbers[1:2], heading(numbers[1]))
    values = rows.cast(pl.Float64).unpivot(variable_name="column", value_name="value")
    return bars(values, ["column"], ["value"], "value")
