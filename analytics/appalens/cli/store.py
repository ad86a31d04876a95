"""Looking into the store itself."""

from typing import Annotated

import typer

from appalens.cli.common import Invocation, app, command
from appalens.questions.store import SQL, STATUS


@command(app, question=STATUS)
def status(call: Invocation) -> None:
    """Example: appalens status"""
    call.show(call.lens.status())


@command(app, question=SQL)
def sql(call: Invocation, query: Annotated[str, typer.Argument(help="One query in DuckDB's SQL.")]) -> None:
    """Values are shown as they are, whatever their column is called.

    Example: appalens sql "SELECT tool, count(*) AS checks FROM checks GROUP BY tool ORDER BY tool"
    """
    call.show(call.lens.sql(query))
