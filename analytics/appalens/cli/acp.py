"""acp-runtime sessions."""

from typing import Annotated

import typer

from appalens.cli.common import Call, app, command

_BY = "session (the default), agent, day, total, turn, tool, permission, latency, usage or open."
# What a terminal shows of the summary's many columns.
_SHOWN = """session_id agent_type day sessions turns turns_completed turns_failed tool_calls tool_calls_failed
    allowed denied total_tokens cost_usd"""


@command(app, filters=("since", "until", "service", "env"))
def sessions(call: Call, by: Annotated[str | None, typer.Option(metavar="VIEW", help=_BY)] = None) -> None:
    """Show acp-runtime's sessions: turns, tool calls, permissions, latency, tokens and cost.

    --by turn, tool and permission count those by outcome, latency gives times with and without the wait for
    permission, usage splits the tokens, and open lists attempts to open a session with the cause of failures.

    Example: appalens sessions --by tool
    """
    rows = call.lens.sessions(by, **call.filters)
    wide = "turns_failed" in rows.columns
    call.show(rows, [name for name in _SHOWN.split() if name in rows.columns] if wide else None)
