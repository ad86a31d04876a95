"""acp-runtime sessions."""

from typing import Annotated

import typer

from appalens.cli.common import Invocation, app, command
from appalens.questions.acp.sessions import SESSIONS

_BY = (
    "session (the default), agent, total, turn, tool, permission, request, latency, usage, cost or open; "
    "or hour, day, week, service, env, version or resource.NAME."
)


@command(app, question=SESSIONS)
def sessions(
    call: Invocation, by: Annotated[str | None, typer.Option(metavar="VIEW", help=_BY)] = None
) -> None:
    """--by turn, tool and permission count those by outcome, request groups the permission requests by what
    was asked, latency gives times with and without the wait for permission, usage splits the tokens, cost
    marks the sessions that stand out, and open lists attempts to open a session with the cause of failures.

    Example: appalens sessions --by tool
    """
    call.show(call.lens.sessions(by, **call.filters))
