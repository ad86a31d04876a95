"""What commands share: the options, the printing of results, and the one error handler."""

from __future__ import annotations

import inspect
import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

import appalens
from appalens.cli.listing import ByTask, PlainUsage
from appalens.errors import AppalensError

if TYPE_CHECKING:
    import polars as pl

    from appalens.analysis.scope import Filters


def _group(help: str) -> typer.Typer:
    # Plain help: importing rich would triple the time that --help takes.
    return typer.Typer(
        cls=ByTask,
        help=help,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )


app = _group("Find where agents get stuck, what to change in appa.toml, and whether the last change helped.")
policy = _group("Read, test, compare and improve appa.toml.")
audit = _group("Check AWP audit trails.")
app.add_typer(policy, name="policy")
app.add_typer(audit, name="audit")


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


FILTERS = {
    "since": ("TIME", "From this time on: 2026-09-21, 2026-09-21T14:00+02:00 or 7d. UTC by default."),
    "until": ("TIME", "Before this time."),
    "policy": ("POLICY", "Under this policy: an id, its prefix, or a registered name."),
    "tool": ("NAME", "Only this tool."),
    "service": ("NAME", "Only this service.name."),
    "env": ("NAME", "Only this deployment environment."),
    "producer": ("NAME", "appa, acp or awp. Default: appa, or the only one in the store."),
}

_DB = typer.Option("--db", metavar="FILE", help="The store. Default: APPALENS_DB, else appalens.duckdb.")
_FORMAT = typer.Option("--format", help="How to print the rows.")
Format = Literal["table", "json", "csv", "markdown"]


@dataclass(frozen=True)
class Call:
    """The shared options of one run of a command."""

    db: Path | None
    format: Format
    filters: Filters

    @property
    def lens(self) -> appalens.Lens:
        return appalens.open(self.db)

    def show(self, frame: pl.DataFrame, columns: Sequence[str] | None = None) -> None:
        """Print rows to stdout and their notes to stderr. `columns` are the ones that a terminal shows."""
        from appalens.report.tables import write_table

        shown = frame.select(columns) if columns and self.format == "table" else frame
        write_table(shown, self.format, sys.stdout)
        for note in getattr(frame, "notes", ()):
            say(f"note: {note}")


def say(text: str) -> None:
    """Print one line to stderr, with any control character made visible."""
    from appalens.report.escape import for_terminal

    sys.stdout.flush()
    print(for_terminal(text), file=sys.stderr)


def command(
    group: typer.Typer,
    name: str | None = None,
    *,
    filters: Sequence[str] = (),
    db: bool = True,
    format: bool = True,
) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Register a command. It gets a `Call` as its first argument, and the shared options after its own.

    The docstring is the help: a summary line, any detail, then "Example: appalens ...".
    """
    shared: dict[str, tuple[Any, Any]] = {
        key: (Annotated[str | None, typer.Option(metavar=FILTERS[key][0], help=FILTERS[key][1])], None)
        for key in filters
    }
    if db:
        shared["db"] = (Annotated[Path | None, _DB], None)
    if format:
        shared["format"] = (Annotated[Format, _FORMAT], "table")

    def register(function: Callable[..., None]) -> Callable[..., None]:
        def run(**options: Any) -> None:
            given = {key: options.pop(key) for key in shared}
            chosen: Any = {key: given[key] for key in filters if given[key] is not None}
            try:
                function(Call(given.get("db"), given.get("format", "table"), chosen), **options)
                sys.stdout.flush()
            except BrokenPipeError:  # `appalens ... | head`
                os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            except (AppalensError, OSError) as error:
                say(f"error: {error}")
                raise typer.Exit(2) from error

        own = list(inspect.signature(function, eval_str=True).parameters.values())[1:]
        added = [
            inspect.Parameter(key, inspect.Parameter.KEYWORD_ONLY, annotation=annotation, default=default)
            for key, (annotation, default) in shared.items()
        ]
        run.__signature__ = inspect.Signature([*own, *added])  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in [*own, *added]}
        # \b keeps an example on one line.
        text = (inspect.getdoc(function) or "").replace("\n\nExample", "\n\n\b\nExample")
        group.command(name or function.__name__, cls=PlainUsage, help=text)(run)
        return function

    return register
