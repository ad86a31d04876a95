"""The command line. Each command is made from the method of `Lens` that has its name."""

import atexit
import gc
import io
import signal
import sys
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

import appalens
from appalens.cli import policy, presenters  # noqa: F401 (importing them registers the presenters)
from appalens.cli.commands import command_for, help_of
from appalens.startup import skip_unused_libraries

# The commands of each group under the headings of --help, in the order of use.
COMMANDS = {
    "appalens": {
        "Start": ["demo", "record", "ingest", "status", "forget"],
        "Review and change": ["review", "decide", "compare", "incidents", "cohorts", "policy"],
        "Ask about OpenAPPA": [
            *("denials", "latency", "remedies", "externals", "annotators", "failures", "hooks"),
            *("reports", "timeline", "metrics"),
        ],
        "Ask about acp-runtime and AWP": ["sessions", "runs", "audit"],
        "Explore": ["notebook", "sql", "export", "skill"],
    },
    "policy": {
        "From the policy's text": ["test", "lint", "diff", "verify"],
        "With the recorded conversations": ["add", "explain", "flows", "simulate"],
        "Draft and judge an edit": ["init", "propose", "tighten", "change", "impact"],
    },
    "audit": {"Commands": ["verify"]},
}
_GROUP_HELP = {
    "appalens": (
        "Find where agents get stuck, what to change in appa.toml, and whether the last change helped."
    ),
    "policy": "Read, test, compare and improve appa.toml.",
    "audit": "Check AWP audit trails.",
}


class _Group(TyperGroup):
    """Making the options of every command would take as long as importing Typer. So `commands` holds only
    their help, and `get_command` makes the one that is asked for."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        for names in COMMANDS[str(self.name)].values():
            for name in names:
                help = _GROUP_HELP.get(name) or help_of(self._method(name))
                self.add_command(TyperCommand(name, help=help))

    def _method(self, command: str) -> str:
        return command if self.name == "appalens" else f"{self.name}_{command}"

    def get_command(self, ctx: Any, name: str) -> Any:
        if name not in self.commands:
            return None
        if name in COMMANDS:
            return typer.main.get_group(_group(name))
        return command_for(name, self._method(name))

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, self.commands))
        for heading, names in COMMANDS[str(self.name)].items():
            summaries = [(name.ljust(width), self.commands[name].get_short_help_str(1000)) for name in names]
            with formatter.section(heading):
                formatter.write_dl(summaries)


def _group(name: str) -> typer.Typer:
    return typer.Typer(
        name=name,
        cls=_Group,
        help=_GROUP_HELP[name],
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,  # importing rich would triple the time that --help takes
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )


app = _group("appalens")


def _print_version(asked: bool) -> None:
    if asked:
        print(f"appalens {appalens.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    # Sweeping the libraries' objects, as they load and again at exit, would slow every command.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    skip_unused_libraries()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # the same bytes under any locale, and on Windows
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    # Stop as after Ctrl-C, so that scratch folders are removed and worker processes end.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    app(prog_name="appalens")
