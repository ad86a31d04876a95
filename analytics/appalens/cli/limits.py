"""Keeps a long list from flooding a terminal."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from appalens.cli.common import Call

if TYPE_CHECKING:
    from appalens.table import Table

TERMINAL_ROWS = 100

Limit = Annotated[
    int | None,
    typer.Option(
        min=1, metavar="N", help=f"At most N rows. Default: {TERMINAL_ROWS} on a terminal, else all."
    ),
]


def first_rows(call: Call, rows: "Table", limit: int | None) -> "Table":
    """The rows to print, with a note if some are left out."""
    if limit is None and call.format == "table" and sys.stdout.isatty():
        limit = TERMINAL_ROWS
    if limit is None or rows.height <= limit:
        return rows
    cut = f"These are the first {limit:,} of {rows.height:,} rows; --limit N prints more."
    return type(rows).of(rows.head(limit), *rows.notes, cut)
