"""Which chart suits the answer to each question, whatever it was split by."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

import altair as alt
import polars as pl

from appalens.errors import UsageError
from appalens.report.charts.points import nothing, present
from appalens.report.charts.rows import bars, changes, grid, quantiles, steps
from appalens.report.charts.series import daily, events, lines
from appalens.report.charts.theme import Chart, themed
from appalens.report.labels import METRICS, heading

DENIED = ("blocked", "narrowing", "spawn", "unexplained", "kind_unknown", "errors")
REMEDIED = ("executed", "declined", "no_answer", "refused")
FUNNEL = ("denied", "offered", "attempted", "executed", "allowed")


def chart_for(question: str, frame: pl.DataFrame) -> Chart:
    """An Altair chart of what the method `question` of `Lens` returned."""
    if question not in _CHARTS:
        raise UsageError(f"the result of {question or 'this call'} has no chart; read it as a table")
    if frame.is_empty():
        return nothing()
    try:
        return _CHARTS[question](pl.DataFrame(frame.get_columns()))
    except pl.exceptions.ColumnNotFoundError as error:
        missing = str(error).splitlines()[0]
        raise UsageError(f"the chart of {question} needs all the result's columns ({missing})") from None


def _keys(rows: pl.DataFrame, first_figure: str) -> list[str]:
    """The dimensions, which precede the figures. A policy's name stands for its id."""
    keys = rows.columns[: rows.get_column_index(first_figure)]
    return [key for key in keys if key != "policy_id" or "policy" not in keys]


def _counts(rows: pl.DataFrame, *, total: str, parts: Sequence[str], unit: str, line: str = "") -> Chart:
    """Counts made of `parts`. By day and something else, a line of `line` (or `total`) for each name."""
    keys = _keys(rows, total)
    if not keys:
        return steps(rows.select(present(rows, parts) or total).row(0, named=True), unit)
    parts = present(rows, parts) or [line or total]
    if keys == ["day"]:
        return daily(rows, parts, unit)
    if "day" in keys:
        others = [key for key in keys if key != "day"]
        heaviest = rows.sort(pl.col(line or total).sum().over(others), descending=True, maintain_order=True)
        return lines(heaviest, "day", others, [line or total], f"{line} checks" if line else unit)
    return bars(rows, keys, parts, unit)


def _denials(rows: pl.DataFrame) -> Chart:
    keys = _keys(rows, "checks")
    if "gap" in keys and len(keys) > 1 and "day" not in keys:
        return grid(rows, [key for key in keys if key != "gap"], "gap", "denied", "blocked checks by gap")
    if not present(rows, DENIED[:-1]):  # ACP and AWP have no kinds of denial
        return _counts(rows, total="checks", parts=("denied", "errors"), unit="checks", line="denied")
    if keys and "day" not in keys:
        refused = pl.sum_horizontal(DENIED)
        rows = rows.filter(refused > 0).sort(refused, descending=True, maintain_order=True)
    return _counts(rows, total="checks", parts=DENIED, unit="checks", line="denied")


def _latency(rows: pl.DataFrame) -> Chart:
    keys = _keys(rows, "checks")
    for along in ("day", "depth", "depth_band"):
        if along in keys:
            others = [key for key in keys if key != along]
            return lines(
                rows, along, others, ["p50_s", "p95_s"], "p95 check time" if others else "check time"
            )
    return quantiles(rows, keys, ["p50_s", "p95_s", "p99_s"], "check time")


def _funnel(rows: pl.DataFrame) -> Chart:
    if not (keys := _keys(rows, "denied")):
        return steps(rows.select(FUNNEL).row(0, named=True), "denials")
    reached = [pl.col(step).fill_null(0) for step in FUNNEL]
    stops = ("no offer", "not attempted", "not executed", "executed, then not allowed")
    ended = {stop: reached[n] - reached[n + 1] for n, stop in enumerate(stops)} | {"allowed": reached[-1]}
    if rows["offered"].has_nulls() or rows["allowed"].has_nulls():
        ended = {}
    return _counts(
        rows.select(*keys, total="denied", **ended), total="total", parts=list(ended)[::-1], unit="denials"
    )


def _compare(rows: pl.DataFrame) -> Chart:
    overall = rows.filter(pl.col("tool").is_null(), pl.col("metric").is_in(list(METRICS)))
    rows = (overall if overall.height else rows).drop_nulls("change")
    is_time = pl.col("metric").str.ends_with("_s")
    panels = [changes(part) for part in (rows.filter(~is_time), rows.filter(is_time)) if part.height]
    if len(panels) < 2:
        return panels[0] if panels else nothing()
    for panel in panels:
        panel.config = alt.Undefined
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


def _simulation(rows: pl.DataFrame) -> Chart:
    changed = rows.filter(pl.col("change") != "unchanged")
    changed = (changed if changed.height else rows).with_columns(pl.col("change").str.replace_all("_", " "))
    return bars(changed, ["tool", "was", "change"], ["checks"], "checks", color_by="change")


def _proposals(rows: pl.DataFrame) -> Chart:
    parts = {name: f"{name}_conversations" for name in ("freed", "maybe_freed", "remediable")}
    return bars(
        rows.filter(pl.col("option") > 0).with_columns(**parts), ["change"], list(parts), "conversations"
    )


def _stuck(rows: pl.DataFrame) -> Chart:
    counts = (
        rows.group_by("tool").agg(conversations=pl.len()).sort(-pl.col("conversations").cast(int), "tool")
    )
    return bars(counts, ["tool"], ["conversations"], "stuck conversations")


def _by_outcome(rows: pl.DataFrame, keys: list[str], count: str, outcome: str = "outcome") -> Chart:
    """A bar for each name, made of its outcomes."""
    named = rows.with_columns(pl.col(outcome).fill_null("unknown"))
    wide = named.pivot(outcome, index=keys, values=count, aggregate_function="sum", sort_columns=True)
    parts = wide.columns[len(keys) :]
    wide = wide.sort(pl.sum_horizontal(parts), descending=True, maintain_order=True)
    return bars(wide, keys, parts, heading(count))


def _sessions(rows: pl.DataFrame) -> Chart:
    """The view is told by its columns."""
    has = set(rows.columns).issuperset
    if has(["opens"]):
        return _by_outcome(rows, ["agent_type", "action"], "opens")
    if has(["item"]):
        return quantiles(rows, ["item"], ["p50_s", "p95_s", "without_wait_p95_s"], "time")
    if has(["requests", "tool_kind"]):
        return _by_outcome(rows, ["tool_kind"], "requests")
    if has(["outcome", "kind"]):
        return _by_outcome(rows, ["kind"], "tool_calls")
    if has(["outcome"]):
        return bars(rows, ["outcome", "error_type"], ["turns"], "turns", color_by="outcome")
    keys = [key for key in ("session_id", "day", "agent_type") if key in rows.columns][:1]
    if not has(["turns_completed"]):
        return bars(rows, keys, ["input_tokens", "output_tokens"], "tokens")
    outcomes = {name: pl.col(f"turns_{name}") for name in ("completed", "failed", "cancelled")}
    outcomes["other"] = pl.col("turns") - pl.sum_horizontal(outcomes.values())
    return _counts(rows.select(*keys, "turns", **outcomes), total="turns", parts=list(outcomes), unit="turns")


def _runs(rows: pl.DataFrame) -> Chart:
    """The view is told by its columns."""
    has = set(rows.columns).issuperset
    scores = ["confidence", "critique_score", "evaluation_score"]
    if has(["parent_run_id"]):
        return bars(rows, ["workflow", "run_id"], ["duration_s"], "duration", color_by="status")
    if has(["sub_runs"]):
        return bars(rows, ["engine", "status", "reason"], ["runs", "sub_runs"], "runs")
    if has(["model"]):
        return bars(rows, ["model"], ["prompt_tokens", "completion_tokens"], "traced tokens")
    if has(["used_share"]):
        fullest = rows.drop_nulls("used_share").sort("used_share", descending=True, maintain_order=True)
        state = pl.when("exceeded").then(pl.lit("over budget")).otherwise(pl.lit("within budget"))
        keys = ["run_id", "resource"]
        return bars(fullest.with_columns(state=state), keys, ["used_share"], "budget used", color_by="state")
    if has(["tool"]):
        return bars(rows, ["tool"], ["ok", "failed"], "tool calls")
    if has(["gate"]):
        return bars(rows, ["gate"], ["passed", "rejected"], "recorded verdicts")
    if has(["agent"]):
        return bars(rows, ["agent"], ["executions"], "executions")
    if has(["worker"]):
        return bars(rows, ["run_id", "iteration", "worker"], scores[:1], "confidence", color_by="status")
    if rows["run_id"].n_unique() == 1:
        return lines(rows, "iteration", [], scores, "score")
    return lines(rows, "iteration", ["run_id"], scores[:1], "workers' confidence")


def _metrics(rows: pl.DataFrame) -> Chart:
    keys = [key for key in _keys(rows, "total") if key not in ("type", "unit")]
    return _counts(rows.drop_nulls("total").select(*keys, "total"), total="total", parts=(), unit="count")


def _any_rows(rows: pl.DataFrame) -> Chart:
    """The first number of each row: along its time if it has one, else beside its other columns."""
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


def _bars(keys: str, parts: str, unit: str, color_by: str | None = None) -> Callable[[pl.DataFrame], Chart]:
    return partial(bars, keys=keys.split(), parts=parts.split(), unit=unit, color_by=color_by)


_CHARTS: dict[str, Callable[[pl.DataFrame], Chart]] = {
    "denials": _denials,
    "episodes": partial(_counts, total="episodes", parts=("resolved", "unresolved"), unit="episodes"),
    "retry_loops": _bars("tool conversation", "denials", "denials in a row"),
    "stuck_conversations": _stuck,
    "undeclared_tools": _bars("tool", "checks", "refused calls"),
    "latency": _latency,
    "slowest_checks": _bars("tool conversation", "duration_s", "check time"),
    "remedies": partial(_counts, total="attempts", parts=REMEDIED, unit="attempts"),
    "remedy_funnel": _funnel,
    "externals": partial(_counts, total="calls", parts=("answered", "no_answer"), unit="calls"),
    "failures": partial(_counts, total="failures", parts=(), unit="failures"),
    "hooks": partial(
        _counts, total="hooks", parts=("denied", "refused", "withheld", "unreadable"), unit="hooks"
    ),
    "timeline": events,
    "compare": _compare,
    "metrics": _metrics,
    "sessions": _sessions,
    "runs": _runs,
    "policy_explain": _bars("tool causes", "checks", "blocked checks", "gap"),
    "policy_flows": partial(flows, color_by="new"),
    "policy_opened": partial(flows, color_by="now"),
    "policy_simulate": _simulation,
    "policy_fidelity": _bars("fidelity", "checks", "checks"),
    "policy_propose": _proposals,
    "sql": _any_rows,
}
