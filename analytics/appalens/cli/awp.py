"""AWP runs and audit trails."""

from typing import Annotated

import typer

from appalens.cli.common import Invocation, app, audit, command, say
from appalens.questions.awp.runs import RUNS

_VIEWS = (
    "workflow, status, model (tokens), budget, limit, tool, gate, iteration (scores), plateau (loops whose "
    "score stopped rising), worker, spender (tokens by worker, over all runs), finding (audit and security) "
    "or agent (metrics). hour, day, week, service, env, version or resource.NAME splits the statuses."
)


@command(app, question=RUNS)
def runs(
    call: Invocation,
    by: Annotated[str | None, typer.Option(metavar="VIEW", help=_VIEWS)] = None,
    run: Annotated[
        str | None, typer.Option(metavar="ID", help="This run and its sub-runs: an id, its start or its end.")
    ] = None,
    workflow: Annotated[str | None, typer.Option(metavar="NAME", help="Only this workflow.")] = None,
) -> None:
    """A sub-run is listed under its parent. The terminal shows the main columns; other formats have all.

    Example: appalens runs --by budget
    """
    call.show(call.lens.runs(by, run=run, workflow=workflow, **call.filters))


@command(audit)
def verify(
    call: Invocation,
    paths: Annotated[list[str], typer.Argument(metavar="PATH...", help="Trails, folders to search, or -.")],
    expect_head: Annotated[
        str | None, typer.Option(metavar="HASH", help="Fail unless the trail ends in this hash.")
    ] = None,
) -> None:
    """Check the hash chains of AWP audit trails. Exits 1 if one is broken.

    A chain alone cannot show a cut tail or a full rewrite: keep the head hash somewhere safe, and pass
    it as --expect-head later. No store is needed.

    Example: appalens audit verify awp
    """
    rows = call.lens.audit_verify(*paths, expect_head=expect_head)
    call.show(rows)
    for file, detail in rows.select("file", "detail").drop_nulls().iter_rows():
        say(f"{file}: {detail}")
    if False in rows["valid"]:
        raise typer.Exit(1)
