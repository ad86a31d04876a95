"""Deleting conversations from the store."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from appalens.cli.common import Invocation, app, command
from appalens.questions.forgetting import FORGET

if TYPE_CHECKING:
    from appalens import Result


@command(app, question=FORGET)
def forget(
    call: Invocation,
    before: Annotated[
        str | None, typer.Option(metavar="TIME", help="Those that ended before this, such as 90d.")
    ] = None,
    conversation: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="The one with this whole id. Repeatable.")
    ] = None,
    where: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=VALUE", help="Those that ran on such a resource. Repeatable."),
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Delete without asking.")] = False,
) -> None:
    """It lists them and asks first. Their hooks, reports and content go too, and metrics stay. Loading the
    same files again does not bring them back.

    Example: appalens forget --before 90d
    """
    asked = False

    def ask(rows: Result) -> bool:
        from appalens.api.forgetting import extent

        nonlocal asked
        asked = True
        call.show(rows)
        sys.stdout.flush()
        print(f"Delete {extent(rows)} for good? [y/N] ", end="", file=sys.stderr, flush=True)
        answer = sys.stdin.readline()
        if not (answer and sys.stdin.isatty()):
            print(file=sys.stderr)
        return answer.strip().lower() in ("y", "yes")

    rows = call.lens.forget(
        before=before, conversation=conversation or None, where=where, yes=yes, confirm=ask
    )
    if asked:
        call.tell(rows.notes)
    else:
        call.show(rows)
