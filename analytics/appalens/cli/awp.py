"""AWP runs and audit trails."""

from typing import Annotated

import typer

from appalens.cli.common import Call, app, audit, command, say

_RUN_COLUMNS = (
    *("run_id", "workflow", "status", "reason", "duration_s", "workers", "tool_calls", "tool_failures"),
    *("tool_refusals", "gate_rejections", "traced_tokens", "budget_tokens"),
)
_VIEWS = "status, model (tokens), budget, tool, gate, iteration (scores), worker or agent (metrics)."


@command(app, filters=("since", "until", "service", "env"))
def runs(
    call: Call,
    by: Annotated[str | None, typer.Option(metavar="VIEW", help=_VIEWS)] = None,
    run: Annotated[
        str | None, typer.Option(metavar="ID", help="This run and its sub-runs: an id, its start or its end.")
    ] = None,
    workflow: Annotated[str | None, typer.Option(metavar="NAME", help="Only this workflow.")] = None,
) -> None:
    """Show AWP runs: how they ended, what they delegated and what they spent.

    A sub-run is listed under its parent. The terminal shows the main columns; other formats have all.

    Example: appalens runs --by budget
    """
    rows = call.lens.runs(by, run=run, workflow=workflow, **call.filters)
    if by is None and call.format == "table":
        import polars as pl

        # No-break spaces, so that a narrow terminal does not wrap a branch away from its run.
        branches = ["\xa0\xa0" * (depth - 1) + "└\xa0" if depth else "" for depth in rows["depth"]]
        rows.replace_column(0, pl.Series("run_id", branches, pl.String) + rows["run_id"])
    call.show(rows, _RUN_COLUMNS if by is None else None)


@command(audit)
def verify(
    call: Call,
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
    call.show(rows, ("file", "entries", "valid", "first_bad_line", "reason", "head"))
    for file, detail in rows.select("file", "detail").drop_nulls().iter_rows():
        say(f"{file}: {detail}")
    if False in rows["valid"]:
        raise typer.Exit(1)
