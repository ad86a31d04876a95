"""What a store holds, and what an import added to it."""

import polars as pl

from appalens.report.terminal.screen import Screen
from appalens.table import Table

_PERIOD = {"first_time": "from", "last_time": "to"}
_REACH = {"conversations": "conversations", **_PERIOD}
# Each section of `status` as a table: its title, and the heading of each column.
_SECTIONS = {
    "sources": ("Sources", {"file": "file", "count": "records", "detail": "format"}),
    "records": ("Records, without repeats", {"name": "kind", "count": "records", **_PERIOD}),
    "producers": ("Producers", {"name": "producer", "count": "decisions", **_REACH, "detail": "where"}),
    "policies": ("Policies", {"name": "policy", "count": "checks", **_REACH, "detail": "policy text"}),
    "deployments": ("Machines", {"name": "machine", **_REACH, "detail": "policies, in order"}),
    "evaluator": (
        "The evaluator against the event log",
        {"name": "result", "count": "decisions", "conversations": "conversations", "detail": "meaning"},
    ),
    "rejected": (
        "Rejected records",
        {"file": "file", "line": "line", "offset": "offset", "count": "records", "detail": "reason"},
    ),
    "warnings": ("Warnings", {"file": "file", "detail": "warning"}),
    "lost": ("Lost telemetry", {"name": "what", "count": "count", "detail": "detail"}),
    "lower_trust": ("Records of lower trust", {"name": "kind", "count": "records", "detail": "why"}),
}
_MOST_SOURCES = 40
_KINDS_OF_RECORD = ("spans", "logs", "metric_points", "documents")


def status(screen: Screen, rows: Table) -> None:
    """A table for each section."""
    for index, ((section,), part) in enumerate(rows.group_by("section", maintain_order=True)):
        title, headings = _SECTIONS[section]
        if index:
            screen.line()
        screen.line(title)
        shown = part.head(_MOST_SOURCES) if section == "sources" else part
        screen.table(shown.select(*headings).rename(headings))
        if shown.height < part.height:
            screen.line(f"and {part.height - shown.height:,} more files, which --format csv lists")


def ingest(screen: Screen, files: Table) -> None:
    """The totals of each format."""
    kinds = [name for name in _KINDS_OF_RECORD if files[name].sum()]
    sums = pl.col(*kinds, "new", "repeated", "rejected").sum()
    totals = files.group_by("status", "format").agg(pl.len().alias("files"), sums)
    screen.table(totals.sort("status", "format"))
