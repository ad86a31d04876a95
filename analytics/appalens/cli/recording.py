"""Saving OTLP/HTTP requests to files."""

import logging
import shlex
import signal
import time
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from appalens.cli.common import Invocation, app, command, say


@command(app, db=False, format=False)
def record(
    call: Invocation,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="The folder for the files.")],
    host: Annotated[str, typer.Option(metavar="ADDRESS", help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(metavar="NUMBER", help="The port; 0 takes any free one.")] = 4318,
    rotate_mb: Annotated[float, typer.Option(metavar="MB", help="Start a new file at this size.")] = 100,
) -> None:
    """Save OTLP/HTTP requests to files that ingest reads.

    Prints the variable to set for APPA, and runs until Ctrl-C. A request is acknowledged only once it is on
    the disk. There is no authentication or TLS.

    Example: appalens record -o recorded
    """
    logging.basicConfig(format="%(message)s")
    logging.getLogger("appalens.recorder").setLevel(logging.INFO)
    # SIGINT too, as a shell starts a background job with it ignored.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    with (
        call.lens.record(output, host=host, port=port, rotate_mb=rotate_mb) as recorder,
        suppress(KeyboardInterrupt),
    ):
        if not recorder.endpoint.startswith(("http://127.", "http://[::1]")):
            say("warning: anyone who can reach this port can add to your telemetry")
        say(f"Recording into {output} until Ctrl-C. Start the APPA runtime with:")
        print(f"export OTEL_EXPORTER_OTLP_ENDPOINT={shlex.quote(recorder.endpoint)}", flush=True)
        while True:
            time.sleep(3600)
    if recorder.requests:
        say(f"Requests saved: {recorder.requests:,}. Next: appalens ingest {shlex.quote(str(output))}")
    else:
        say("Nothing was saved. APPA reads the variable only when its runtime starts.")
