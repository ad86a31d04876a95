"""Before and after, and the totals of metrics."""

from typing import Annotated

import typer

from appalens.cli.common import Invocation, app, by_option, command, say
from appalens.errors import UsageError
from appalens.questions.comparison import COMPARE
from appalens.questions.store import METRICS


@command(app, question=COMPARE)
def compare(
    call: Invocation,
    before: Annotated[
        str | None,
        typer.Option(metavar="SIDE", help="A policy id, its prefix or name, START..END, or NAME=VALUE."),
    ] = None,
    after: Annotated[str | None, typer.Option(metavar="SIDE", help="The same, for the other side.")] = None,
    fail_on: Annotated[
        list[str] | None, typer.Option(metavar="METRIC", help="Exit 1 if this metric got worse. Repeatable.")
    ] = None,
    margin: Annotated[
        float | None, typer.Option(metavar="X", help="A rate is the same within ±X. Default: 0.02.")
    ] = None,
    latency_margin: Annotated[
        float | None,
        typer.Option(
            metavar="X", help="A time or an amount is the same within ±X times before. Default: 0.1."
        ),
    ] = None,
    workflow: Annotated[str | None, typer.Option(metavar="NAME", help="Only this AWP workflow.")] = None,
) -> None:
    """By default the sides are the two newest policies or, where there are no policy ids, the two halves
    of the recorded time. END is exclusive, and either end of a period can be left open. NAME is
    version, env, service or resource.NAME; for ACP also agent, and for AWP workflow, model, manager_model
    or worker_model. Alone, such a side is compared with all the rest.

    Worse means down for success rates, remedy_executed_share and evaluation_score, and up for the others.
    --fail-on warns and exits 0 on an inconclusive verdict, and exits 2 if the metric cannot be computed.

    Example: appalens compare --before before --after after --fail-on stuck_rate_adjusted
    """
    rows = call.lens.compare(
        before,
        after,
        workflow=workflow,
        margin=margin,
        latency_margin=latency_margin,
        fail_on=fail_on or (),
        **call.filters,
    )
    if call.wide and call.format == "table":  # each row has a unit of its own
        from appalens.report.comparison import in_units

        call.screen().table(in_units(rows), COMPARE)
        call.tell(rows.notes)
    else:
        call.show(rows)
    gates = rows.drop_nulls("gate").rows_by_key("gate", named=True)
    for row in gates.get("inconclusive", []):
        say(f"warning: {row['metric']} is inconclusive: {row['reason'] or 'its interval holds 0'}")
    for row in gates.get("failed", []):
        say(f"failed: {row['metric']} is {row['verdict']}")
    for row in gates.get("not_computable", []):
        raise UsageError(f"{row['metric']} cannot be computed ({row['reason']}); fail on another metric")
    if "failed" in gates:
        raise typer.Exit(1)


@command(app, question=METRICS)
def metrics(
    call: Invocation,
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="Only this instrument.")] = None,
    by: Annotated[list[str] | None, by_option(METRICS)] = None,
) -> None:
    """total is a counter's rise, or a histogram's number of observations, since each process started.
    total_in_files leaves out what a process had counted by its first export in the files. Gauges have
    last instead. Quantiles are estimates, in the instrument's unit. --by name merges all attributes.

    Example: appalens metrics appa.policy.decisions
    """
    call.show(call.lens.metrics(name, by=by, **call.filters))
