"""The command line. Its modules import the rest of appalens only when a command runs."""

import atexit
import gc
import io
import sys

from appalens.cli import (  # noqa: F401 (importing a module registers its commands)
    acp,
    awp,
    comparison,
    departures,
    exploring,
    forgetting,
    loading,
    policy_changes,
    policy_text,
    policy_traffic,
    questions,
    recording,
    reviewing,
    store,
)
from appalens.cli.common import app


def main() -> None:
    # Sweeping the libraries' objects, as they load and again at exit, would slow every command.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    # Altair's jsonschema would spend two seconds on this optional grammar, which no chart needs.
    vars(sys)["modules"].setdefault("rfc3987_syntax", None)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # the same bytes under any locale, and on Windows
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    app(prog_name="appalens")
