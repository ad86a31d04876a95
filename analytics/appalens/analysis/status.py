"""What the store holds, and what went missing on the way to it."""

from __future__ import annotations

from collections.abc import Iterator

import polars as pl

from appalens.analysis.appa_metrics import check_totals
from appalens.analysis.clocks import strays
from appalens.analysis.forgetting import unchecked
from appalens.analysis.grouping import shaped_like
from appalens.analysis.scope import Scope
from appalens.analysis.streams import SHARED_SERIES
from appalens.store.database import Database
from appalens.table import Table

SECTIONS = (
    "sources",
    "records",
    "producers",
    "policies",
    "deployments",
    "evaluator",
    "rejected",
    "warnings",
    "lost",
    "lower_trust",
)

_COLUMNS = pl.DataFrame(
    schema={
        "section": pl.String,
        "name": pl.String,
        "count": pl.Int64,
        "conversations": pl.Int64,
        "first_time": pl.Datetime("us"),
        "last_time": pl.Datetime("us"),
        "detail": pl.String,
        "policy_id": pl.String,
        "file": pl.String,
        "line": pl.Int64,
        "offset": pl.Int64,
    }
)


def status(db: Database) -> Table:
    """One row per fact, under one of `SECTIONS`."""
    lost = lost_telemetry(db)
    parts = (
        (lost if section == "lost" else db.query(f"status/{section}")).with_columns(section=pl.lit(section))
        for section in SECTIONS
    )
    rows = pl.concat(shaped_like(_COLUMNS, part) for part in parts)
    return Table.of(rows, *lost.notes, *(found.describe() for found in strays(db)), *unchecked(db))


def lost_telemetry(db: Database) -> Table:
    """`name count detail` for each way in which APPA's spans, logs and metrics can disagree."""
    seen = db.query("status/coverage").row(0, named=True)
    totals = check_totals(db, Scope())
    counted = int(totals["checks"].sum()) if totals.height else None
    ((_, seen["forgotten"]),) = db.rows("forget/counted_checks")
    schema = {"name": pl.String, "count": pl.Int64, "detail": pl.String}
    rows = pl.DataFrame(list(_losses(seen, counted)) if seen["checks"] else [], schema, orient="row")
    return Table.of(rows, *(totals.notes if seen["checks"] or SHARED_SERIES in totals.notes else ()))


def _losses(seen: dict[str, int], counted: int | None) -> Iterator[tuple[str, int | None, str | None]]:
    checks = seen["checks"]
    yield (
        "checks without a log",
        seen["without_log"],
        None if seen["logs"] else "no decision logs were loaded",
    )
    yield "checks without a span", checks - seen["spans"], None if seen["spans"] else "no spans were loaded"
    if counted is None:
        yield "checks only in metrics", None, "no metrics that can be added up were loaded"
    else:
        finished = checks - seen["unfinished"]
        detail = f"metrics count {counted:,} checks, spans and logs show {finished:,}"
        if seen["forgotten"]:
            detail += f", and {seen['forgotten']:,} were forgotten"
        missing = counted - finished - seen["forgotten"]
        if missing < 0:
            yield "checks only in metrics", None, f"{detail}; the metrics are incomplete"
        else:
            yield "checks only in metrics", missing, detail
    if seen["unfinished"]:
        yield "checks without an outcome", seen["unfinished"], "they never finished"
    if seen["left_out"]:
        yield "decision logs without ids", seen["left_out"], "left out, as spans cover their time"
