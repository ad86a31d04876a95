"""What commands share: the options, the printing of results, and the one error handler."""

from __future__ import annotations

import inspect
import os
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

import appalens
from appalens.cli.listing import ByTask, PlainUsage
from appalens.errors import AppalensError
from appalens.notes import Note
from appalens.questions.filters import FILTERS, RESOURCE_FILTERS
from appalens.questions.question import Question

__all__ = ["FILTERS", "Invocation", "app", "audit", "by_option", "command", "policy", "say"]

if TYPE_CHECKING:
    import polars as pl

    from appalens.analysis.scope import Filters
    from appalens.report.terminal.screen import Screen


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


TERMINAL_ROWS = 100

_DB = typer.Option("--db", metavar="FILE", help="The store. Default: APPALENS_DB, else appalens.duckdb.")
_FORMAT = typer.Option("--format", help="How to print the rows.")
_LIMIT = typer.Option(
    "--limit", min=1, metavar="N", help=f"At most N rows. Default: {TERMINAL_ROWS} on a terminal, else all."
)
_WIDE = typer.Option("--wide", help="Print every column, as one table.")
Format = Literal["table", "json", "csv", "markdown"]


@dataclass(frozen=True)
class Invocation:
    """The shared options of one run of a command."""

    db: Path | None
    format: Format
    filters: Filters
    limit: int | None = None
    wide: bool = False
    _said: set[str] = field(default_factory=set)

    @property
    def lens(self) -> appalens.Lens:
        return appalens.open(self.db)

    @property
    def is_laid_out(self) -> bool:
        """Whether a person gets the answer in its own layout, and not as plain rows."""
        return self.format == "table" and not self.wide

    def show(self, frame: pl.DataFrame) -> None:
        """Print rows to stdout and their notes to stderr."""
        from appalens.report.tables import write_table
        from appalens.table import Table

        rows = frame if isinstance(frame, Table) else Table.of(frame)
        screen = self.screen()
        if self.format != "table":
            write_table(screen.first_rows(rows), self.format, sys.stdout, rows.declaration)
        elif self.wide:
            screen.table(rows, rows.declaration)
        else:
            screen.show(rows)
        self.tell([*rows.notes, *screen.notes])

    def tell(self, notes: Iterable[str]) -> None:
        """Print notes to stderr, each once in a run."""
        for note in notes:
            if note not in self._said:
                self._said.add(note)
                say(Note.of(note).for_terminal())

    def screen(self) -> Screen:
        from appalens.report.terminal.screen import Screen

        if self.limit is None and self.format == "table" and sys.stdout.isatty():
            return Screen(sys.stdout, TERMINAL_ROWS)
        return Screen(sys.stdout, self.limit)


def by_option(question: Question) -> Any:
    return typer.Option(metavar="NAME", help=f"{question.splits()} Several: --by day,policy.")


def say(text: str) -> None:
    """Print one line to stderr, with any control character made visible."""
    from appalens.report.escape import for_terminal

    sys.stdout.flush()
    print(for_terminal(text), file=sys.stderr)


def command(
    group: typer.Typer,
    name: str | None = None,
    *,
    question: Question | None = None,
    filters: Sequence[str] = (),
    db: bool = True,
    format: bool = True,
) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Register a command. It gets a `Invocation` as its first argument, and the shared options after its own.

    The help is a summary line, any detail, then "Example: appalens ...". It comes from the docstring,
    except that a `question` gives the summary, and the filters too.
    """
    if question is not None:
        filters = question.filters
    if "service" in filters:  # one resource attribute goes with all the others
        filters = [key for key in FILTERS if key in filters or key in RESOURCE_FILTERS]
    shared = [_filter_parameter(key) for key in filters]
    if db:
        shared.append(_keyword("db", Annotated[Path | None, _DB]))
    if format:
        shared.append(_keyword("format", Annotated[Format, _FORMAT], "table"))
        shared.append(_keyword("limit", Annotated[int | None, _LIMIT]))
        shared.append(_keyword("wide", Annotated[bool, _WIDE], False))

    def register(function: Callable[..., None]) -> Callable[..., None]:
        def run(**options: Any) -> None:
            given = {parameter.name: options.pop(parameter.name) for parameter in shared}
            chosen: Any = {key: _one_or_several(given[key]) for key in filters if given[key] is not None}
            call = Invocation(
                given.get("db"),
                given.get("format", "table"),
                chosen,
                given.get("limit"),
                given.get("wide", False),
            )
            _run_guarded(function, call, options)

        _call, *own = inspect.signature(function, eval_str=True).parameters.values()
        parameters = [*own, *shared]
        vars(run)["__signature__"] = inspect.Signature(parameters)
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        text = inspect.getdoc(function) or ""
        if question is not None:
            text = f"{question.summary}\n\n{text}"
        text = text.replace("\n\nExample", "\n\n\b\nExample")  # \b keeps an example on one line
        group.command(name or function.__name__, cls=PlainUsage, help=text)(run)
        return function

    return register


def _run_guarded(function: Callable[..., None], call: Invocation, options: dict[str, Any]) -> None:
    try:
        function(call, **options)
        sys.stdout.flush()
    except BrokenPipeError:  # `appalens ... | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (AppalensError, OSError) as error:
        say(f"error: {error}")
        raise typer.Exit(2) from error


def _filter_parameter(name: str) -> inspect.Parameter:
    declared = FILTERS[name]
    if declared.repeatable:
        option = typer.Option(f"--{name}", metavar=declared.metavar, help=f"{declared.help} Repeatable.")
        return _keyword(name, Annotated[list[str] | None, option])
    option = typer.Option(f"--{name}", metavar=declared.metavar, help=declared.help)
    return _keyword(name, Annotated[str | None, option])


def _keyword(name: str, annotation: Any, default: Any = None) -> inspect.Parameter:
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, annotation=annotation, default=default)


def _one_or_several(given: str | list[str]) -> str | list[str]:
    return given[0] if isinstance(given, list) and len(given) == 1 else given
