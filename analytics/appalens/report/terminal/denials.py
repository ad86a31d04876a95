"""Fits the many columns of `denials` on a terminal."""

from typing import Any, NamedTuple

import polars as pl

from appalens.questions.appa import DENIALS
from appalens.report.terminal.screen import Screen
from appalens.table import Table

_RARE_KINDS = ("spawn", "unexplained", "kind_unknown")  # shown only where they occur
_SHORT_HEADINGS = {
    "conversations": "convs",
    "stuck_conversations": "stuck",
    "refused_conversations": "refused",
}


class _Line(NamedTuple):
    label: str
    events: int | None
    trials: int | None
    rate: float | None = None
    interval: str | None = None
    conversations: int | None = None


def show(screen: Screen, rows: Table) -> None:
    if keys := DENIALS.keys_in(rows.columns):
        screen.table(_groups(rows, keys))
    else:
        screen.table(_totals(rows.row(0, named=True)))


def _totals(row: dict[str, Any]) -> pl.DataFrame:
    """A line for each rate, with the kinds of denial under the denials."""

    def rated(label: str, count: str, whole: str, rate: str, conversations: str) -> _Line:
        interval = _interval(row[f"{rate}_low"], row[f"{rate}_high"])
        return _Line(label, row[count], row[whole], row[rate], interval, row[conversations])

    lines = [
        rated(
            "stuck conversations", "stuck_conversations", "conversations", "stuck_rate", "stuck_conversations"
        ),
    ]
    if refused := row["refused_conversations"]:
        lines.append(_Line("  approval refused", refused, row["stuck_conversations"], conversations=refused))
    lines.append(rated("denied", "denied", "decisions", "denial_rate", "denied_conversations"))
    if row["blocked"] is not None:  # else the notes say why
        lines.append(rated("  blocked", "blocked", "decisions", "block_rate", "blocked_conversations"))
        for kind in ("narrowing", *(kind for kind in _RARE_KINDS if row[kind])):
            lines.append(_Line(f"  {kind.replace('_', ' ')}", row[kind], row["decisions"]))
    lines.append(rated("errors", "errors", "checks", "error_rate", "error_conversations"))
    headings = [f"from {row['source']}", "count", "of", "rate", "95% interval", "conversations"]
    return pl.DataFrame(lines, headings, orient="row")


def _groups(rows: pl.DataFrame, keys: list[str]) -> pl.DataFrame:
    figures = _figures(rows, keys)
    bounds = rows.select("denial_rate_low", "denial_rate_high").iter_rows()
    intervals = pl.Series("95%", [_interval(low, high) for low, high in bounds], pl.String)
    shown = rows.select(*keys, *figures, "denial_rate", intervals)
    unknown = [name for name in (*figures, "95%") if rows.height and not shown[name].count()]
    return shown.drop(unknown).rename(_SHORT_HEADINGS, strict=False)


def _figures(rows: pl.DataFrame, keys: list[str]) -> list[str]:
    if "gap" in keys:
        return ["denied", "conversations", "stuck_conversations"]
    kinds_known = rows["blocked"].count() > 0
    has_long_names = "tool" in keys or "conversation" in keys
    figures = ["checks", "conversations", "stuck_conversations"]
    if rows["refused_conversations"].sum():
        figures.append("refused_conversations")
    if not (kinds_known and has_long_names):  # long names leave no room for the sum of the kinds
        figures.append("denied")
    figures += ["blocked", "narrowing"]
    if kinds_known:
        figures += [kind for kind in _RARE_KINDS if rows[kind].sum()]
    figures.append("errors")
    if not has_long_names:
        figures.append("block_rate")
    return figures


def _interval(low: float | None, high: float | None) -> str | None:
    if low is None or high is None:
        return None
    if high - low > 0.05:
        decimals = 0
    elif high - low > 0.002:
        decimals = 1
    else:
        decimals = 3
    return f"{low * 100:.{decimals}f}–{high:.{decimals}%}"
