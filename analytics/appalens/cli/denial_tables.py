"""Fits the many columns of `denials` on a terminal."""

from typing import Any

import polars as pl

from appalens.analysis.denials import KINDS
from appalens.table import Table


def for_reading(rows: Table) -> Table:
    keys = [key for key in rows.columns[: rows.columns.index("checks")] if key != "policy_id"]
    return Table.of(_groups(rows, keys) if keys else _totals(rows.row(0, named=True)), *rows.notes)


def _totals(row: dict[str, Any]) -> pl.DataFrame:
    """A line for each rate, with the kinds of denial under the denials."""

    def line(label: str, count: str, whole: str, rate: str) -> tuple[Any, ...]:
        return label, row[count], row[whole], row[rate], _interval(row[f"{rate}_low"], row[f"{rate}_high"])

    others = [kind for kind in (*KINDS[1:], "kind_unknown") if row[kind] or kind == "narrowing"]
    lines = [
        line("stuck conversations", "stuck_conversations", "conversations", "stuck_rate"),
        line("denied", "denied", "decisions", "denial_rate"),
        line("  blocked", "blocked", "decisions", "block_rate"),
        *((f"  {kind.replace('_', ' ')}", row[kind], row["decisions"], None, None) for kind in others),
        line("errors", "errors", "checks", "error_rate"),
    ]
    if row["blocked"] is None:  # the notes say why
        lines = [cells for cells in lines if not cells[0].startswith(" ")]
    return pl.DataFrame(lines, [f"from {row['source']}", "count", "of", "rate", "95% interval"], orient="row")


def _groups(rows: pl.DataFrame, keys: list[str]) -> pl.DataFrame:
    if "gap" in keys:
        figures = ["denied", "conversations", "stuck_conversations"]
    else:
        figures = ["checks", "conversations", "stuck_conversations", "denied", *KINDS[:2], "errors"]
        if rows["blocked"].count():
            figures[-1:-1] = [kind for kind in (*KINDS[2:], "kind_unknown") if rows[kind].sum()]
        if not {"tool", "conversation"}.intersection(keys):
            figures.append("block_rate")
        elif rows["blocked"].count():  # long names leave no room for the sum of the kinds
            figures.remove("denied")
    bounds = rows.select("denial_rate_low", "denial_rate_high").iter_rows()
    intervals = pl.Series("95%", [_interval(*pair) for pair in bounds], pl.String)
    shown = rows.select(*keys, *figures, "denial_rate", intervals)
    unknown = [name for name in (*figures, "95%") if rows.height and not shown[name].count()]
    short = {"conversations": "convs", "stuck_conversations": "stuck"}
    return shown.drop(unknown).rename(short, strict=False)


def _interval(low: float | None, high: float | None) -> str | None:
    if low is None or high is None:
        return None
    decimals = 0 if high - low > 0.05 else 1 if high - low > 0.002 else 3
    return f"{low * 100:.{decimals}f}–{high:.{decimals}%}"
