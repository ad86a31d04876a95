"""The questions of a maintenance review."""

from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, Literal

import typer

from appalens.cli.common import Invocation, app, by_option, command
from appalens.errors import UsageError
from appalens.questions import catalog
from appalens.questions.appa import DENIALS, EXTERNALS, FAILURES, LATENCY, REMEDIES, REPORTS
from appalens.questions.question import Question
from appalens.questions.store import TIMELINE


@command(app, question=DENIALS)
def denials(
    call: Invocation,
    by: Annotated[list[str] | None, by_option(DENIALS)] = None,
    show: Annotated[
        Literal["rates", "episodes", "loops", "stuck", "undeclared"],
        typer.Option(help="Which table to print."),
    ] = "rates",
) -> None:
    """Rates have 95% intervals that allow for retries. --show episodes counts runs of denials and how they
    ended, loops lists those of three or more, stuck the conversations that never got through, and
    undeclared the tools that the policy does not name.

    Example: appalens denials --by tool
    """
    if by and show not in ("rates", "episodes"):
        raise UsageError(
            f"--show {show} is a list, which --by cannot split; filter it with --tool or --policy"
        )
    match show:
        case "rates":
            call.show(call.lens.denials(by, **call.filters))
        case "episodes":
            call.show(call.lens.episodes(by, **call.filters))
        case "loops":
            call.show(call.lens.retry_loops(**call.filters))
        case "stuck":
            call.show(call.lens.stuck_conversations(**call.filters))
        case "undeclared":
            call.show(call.lens.undeclared_tools(**call.filters))


@command(app, question=LATENCY)
def latency(
    call: Invocation,
    by: Annotated[list[str] | None, by_option(LATENCY)] = None,
    slowest: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="List the N slowest checks.")
    ] = None,
    distribution: Annotated[
        bool, typer.Option("--distribution", help="Count the checks in each band of time.")
    ] = False,
) -> None:
    """Example: appalens latency --by depth_band"""
    if distribution:
        if by or slowest:
            raise UsageError("--distribution goes with neither --by nor --slowest; give one of them")
        call.show(call.lens.latency_distribution(**call.filters))
        return
    if slowest is None:
        call.show(call.lens.latency(by, **call.filters))
        return
    if by:
        raise UsageError("--slowest lists single checks, which --by cannot split; give one of the two")
    replace(call, limit=call.limit or slowest).show(call.lens.slowest_checks(slowest, **call.filters))


@command(app, question=REMEDIES)
def remedies(
    call: Invocation,
    by: Annotated[list[str] | None, by_option(REMEDIES)] = None,
    funnel: Annotated[
        bool, typer.Option("--funnel", help="Follow denials: offered, attempted, executed, then allowed.")
    ] = False,
) -> None:
    """With --funnel, --by takes kind in place of outcome.

    Example: appalens remedies --funnel --by tool
    """
    if funnel:
        call.show(call.lens.remedy_funnel(by, **call.filters))
        return
    rows = call.lens.remedies(by, **call.filters)
    call.show(rows)
    if by or call.format != "table":
        return
    totals = rows.row(0, named=True)
    if totals["source"] != "metrics" and totals["attempts"]:
        print("\nFrom a denial to an allowed call (--funnel)")
        call.show(call.lens.remedy_funnel(**call.filters))


@command(app, question=EXTERNALS)
def externals(call: Invocation, by: Annotated[list[str] | None, by_option(EXTERNALS)] = None) -> None:
    """Example: appalens externals --by name,day"""
    call.show(call.lens.externals(by, **call.filters))


@command(app, question=FAILURES)
def failures(call: Invocation, by: Annotated[list[str] | None, by_option(FAILURES)] = None) -> None:
    """Example: appalens failures --by error_type,tool"""
    call.show(call.lens.failures(by, **call.filters))


@command(app, question=REPORTS)
def reports(call: Invocation) -> None:
    """Example: appalens reports"""
    call.show(call.lens.reports(**call.filters))


@command(app, question=TIMELINE)
def timeline(
    call: Invocation,
    conversation: Annotated[str, typer.Argument(help="Its id, or a unique beginning of it.")],
) -> None:
    """Example: appalens timeline cc:8559"""
    call.show(call.lens.timeline(conversation, producer=call.filters.get("producer")))


def _add_command(question: Question) -> None:
    """The command of a question that declares its query."""
    name = question.name.replace("_", "-")

    def split(call: Invocation, by: Annotated[list[str] | None, by_option(question)] = None) -> None:
        call.show(getattr(call.lens, question.name)(by, **call.filters))

    def whole(call: Invocation) -> None:
        call.show(getattr(call.lens, question.name)(**call.filters))

    function: Callable[..., None] = split if question.dimensions else whole
    function.__doc__ = f"Example: appalens {name}"
    command(app, name, question=question)(function)


for _question in catalog.declared():
    if _question.query is not None:
        _add_command(_question)
