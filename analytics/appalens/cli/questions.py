"""The questions of a maintenance review."""

from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from appalens.cli.common import FILTERS, Call, app, command
from appalens.cli.limits import Limit, first_rows
from appalens.errors import UsageError

if TYPE_CHECKING:
    from appalens.table import Table

ALL = tuple(FILTERS)


def _by(own: str) -> Any:
    text = f"Split by {own}, policy, day, conversation, service or env. Several: --by day,policy."
    return typer.Option(metavar="NAME", help=text)


@command(app, filters=ALL)
def denials(
    call: Call,
    by: Annotated[list[str] | None, _by("tool, gap")] = None,
    show: Annotated[
        Literal["rates", "episodes", "loops", "stuck", "undeclared"],
        typer.Option(help="Which table to print."),
    ] = "rates",
    limit: Limit = None,
) -> None:
    """How often calls are denied, of what kind, and where agents get stuck.

    Rates have 95% intervals that allow for retries. --show episodes counts runs of denials and how they
    ended, loops lists those of three or more, stuck the conversations that never got through, and
    undeclared the tools that the policy does not name.

    Example: appalens denials --by tool
    """
    if by and show not in ("rates", "episodes"):
        raise UsageError(
            f"--show {show} is a list, which --by cannot split; filter it with --tool or --policy"
        )
    lens, filters = call.lens, call.filters
    if show == "rates":
        from appalens.cli.denial_tables import for_reading

        rows = first_rows(call, lens.denials(by, **filters), limit)
        call.show(for_reading(rows) if call.format == "table" else rows)
    elif show == "episodes":
        figures = "episodes conversations unresolved remedied retry_loops resolve_p50_s"
        _show(call, lens.episodes(by, **filters), limit, figures, after="episodes")
    elif show == "loops":
        _show(
            call,
            lens.retry_loops(**filters),
            limit,
            "conversation tool denial_kind denials resolved duration_s",
        )
    elif show == "stuck":
        _show(call, lens.stuck_conversations(**filters), limit, "conversation tool attempts reason")
    else:
        figures = "tool checks conversations stuck_conversations last_time declared_since"
        _show(call, lens.undeclared_tools(**filters), limit, figures)


@command(app, filters=ALL)
def latency(
    call: Call,
    by: Annotated[list[str] | None, _by("tool, outcome, depth, depth_band")] = None,
    slowest: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="List the N slowest checks.")
    ] = None,
    limit: Limit = None,
) -> None:
    """How long checks take: exact p50, p95 and p99, and APPA's own time against its externals'.

    Example: appalens latency --by depth_band
    """
    if slowest and by:
        raise UsageError("--slowest lists single checks, which --by cannot split; give one of the two")
    if slowest:
        rows = call.lens.slowest_checks(slowest, **call.filters)
        return _show(
            call, rows, limit or slowest, "conversation tool outcome depth duration_s own_s external_s"
        )
    figures = "checks conversations p50_s p95_s p95_low_s p95_high_s p99_s own_p95_s external_share"
    _show(call, call.lens.latency(by, **call.filters), limit, figures, after="checks")


@command(app, filters=ALL)
def remedies(
    call: Call,
    by: Annotated[list[str] | None, _by("tool, outcome (with --funnel: kind)")] = None,
    funnel: Annotated[
        bool, typer.Option("--funnel", help="Follow denials: offered, attempted, executed, then allowed.")
    ] = False,
    limit: Limit = None,
) -> None:
    """What came of the remedies that APPA offered, and how long agents waited.

    Example: appalens remedies --funnel --by tool
    """
    if not funnel:
        rows = call.lens.remedies(by, **call.filters)
        outcomes = "" if by else "executed declined no_answer refused"
        rate = "" if "outcome" in rows.columns else "success_rate"
        figures = f"attempts conversations {outcomes} {rate} unmatched wait_p50_s wait_p95_s"
        _show(call, rows, limit, figures, after="attempts")
        if by or call.format != "table" or rows["source"][0] == "metrics" or not rows["attempts"][0]:
            return
        print("\nFrom a denial to an allowed call (--funnel)")
    figures = "denied conversations offered attempted executed allowed"
    _show(call, call.lens.remedy_funnel(by, **call.filters), limit, figures, after="denied")


@command(app, filters=ALL)
def externals(
    call: Call,
    by: Annotated[list[str] | None, _by("name, role, outcome, error_type, tool")] = None,
    limit: Limit = None,
) -> None:
    """Calls to authorities, sanitizers and annotators: how slow, and how often unanswered.

    Example: appalens externals --by name,day
    """
    figures = "calls conversations no_answer no_answer_rate p50_s p95_s error_types"
    _show(call, call.lens.externals(by, **call.filters), limit, figures, after="calls")


@command(app, filters=ALL)
def failures(
    call: Call,
    by: Annotated[list[str] | None, _by("component, error_type, operation, tool")] = None,
    limit: Limit = None,
) -> None:
    """Runtime failures. A store fault that ended a check counts once.

    Example: appalens failures --by error_type,tool
    """
    figures = "failures conversations failed_checks last_time"
    _show(call, call.lens.failures(by, **call.filters), limit, figures, after="failures")


@command(app, filters=[name for name in ALL if name != "tool"])
def hooks(
    call: Call, by: Annotated[list[str] | None, _by("event, outcome")] = None, limit: Limit = None
) -> None:
    """Hooks served, with refusals and withheld results, which are no checks.

    Example: appalens hooks --by event,outcome
    """
    figures = "hooks conversations denied refused withheld unreadable refusal_rate"
    _show(call, call.lens.hooks(by, **call.filters), limit, figures, after="hooks")


@command(app, filters=ALL)
def reports(call: Call, limit: Limit = None) -> None:
    """What agents reported, with the denials just before. The view `reports` has the snapshots.

    Example: appalens reports
    """
    _show(call, call.lens.reports(**call.filters), limit, "conversation message snapshot recent_denials")


@command(app, filters=["producer"])
def timeline(
    call: Call, conversation: Annotated[str, typer.Argument(help="Its id, or a unique beginning of it.")]
) -> None:
    """One conversation in order: checks, remedies, external calls, failures and reports.

    Example: appalens timeline cc:8559
    """
    rows = call.lens.timeline(conversation, producer=call.filters.get("producer"))
    subagents = ["trajectory"] * (rows["trajectory"].drop_nulls().n_unique() > 1)
    call.show(rows, ["time", *subagents, "event", "name", "outcome", "duration_s", "detail"])


def _show(
    call: Call, rows: "Table", limit: int | None, figures: str | None = None, *, after: str | None = None
) -> None:
    """Print `rows`. A table has the columns that precede `after`, then the `figures` that hold a value."""
    keys = [key for key in rows.columns[: rows.columns.index(after) if after else 0] if key != "policy_id"]
    known = [name for name in (figures or "").split() if rows.is_empty() or rows[name].count()]
    call.show(first_rows(call, rows, limit), keys + (known or (figures or "").split()) if figures else None)
