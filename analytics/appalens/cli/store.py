"""Looking into the store itself."""

from typing import Annotated

import typer

from appalens.cli.common import Call, app, command, say
from appalens.cli.limits import Limit, first_rows

_PERIOD = {"first_time": "from", "last_time": "to"}
_REACH = {"conversations": "conversations", **_PERIOD}
# Each section of `status` as a table: its title, and the heading of each column.
_SECTIONS = {
    "sources": ("Sources", {"file": "file", "count": "records", "detail": "format"}),
    "records": ("Records, without repeats", {"name": "kind", "count": "records", **_PERIOD}),
    "producers": ("Producers", {"name": "producer", "count": "decisions", **_REACH, "detail": "where"}),
    "policies": ("Policies", {"name": "policy", "count": "checks", **_REACH, "detail": "policy text"}),
    "rejected": (
        "Rejected records",
        {"file": "file", "line": "line", "offset": "offset", "count": "records", "detail": "reason"},
    ),
    "warnings": ("Warnings", {"file": "file", "detail": "warning"}),
    "lost": ("Lost telemetry", {"name": "what", "count": "count", "detail": "detail"}),
    "lower_trust": ("Records of lower trust", {"name": "kind", "count": "records", "detail": "why"}),
}


@command(app)
def status(call: Call, limit: Limit = None) -> None:
    """What the store holds: sources, time range, policies, rejected records and lost telemetry.

    Example: appalens status
    """
    rows = call.lens.status()
    if call.format != "table":
        return call.show(first_rows(call, rows, limit))
    for index, ((section,), part) in enumerate(rows.group_by("section", maintain_order=True)):
        title, headings = _SECTIONS[section]
        print("\n" * bool(index) + title)
        call.show(first_rows(call, type(rows).of(part.select(*headings).rename(headings)), limit))
    for note in rows.notes:
        say(f"note: {note}")


@command(app)
def sql(call: Call, query: Annotated[str, typer.Argument(help="One query in DuckDB's SQL.")]) -> None:
    """Query the store's views. The query cannot write, or reach any other file.

    Example: appalens sql "SELECT tool, count(*) AS checks FROM checks GROUP BY tool ORDER BY tool"
    """
    call.show(call.lens.sql(query))
