"""Makes a command from a method of `Lens`: its options, its help, and the one error handler."""

from __future__ import annotations

import inspect
import os
import re
import sys
from collections.abc import Callable, Sequence
from typing import Annotated, Any, Literal

import typer
from typer.core import TyperArgument, TyperCommand

from appalens.api import Lens
from appalens.api.parameters import Parameter, is_filter, parameters_of
from appalens.cli.invocation import TERMINAL_ROWS, Format, Invocation, say
from appalens.errors import AppalensError, UsageError
from appalens.questions.options import Argument, Option

Presenter = Callable[..., None]
_PRESENTERS: dict[str, Presenter] = {}
_SHORT_FLAGS = {"--output": ["-o"], "--yes": ["-y"]}
_WITHOUT_ROWS = ("demo", "record")


def presenter(function: Presenter) -> Presenter:
    """For a command that prints more than its method's rows. The function has the method's name.

    It gets the `Invocation`. Its other parameters are options that only the command line has.
    """
    _PRESENTERS[function.__name__] = function
    return function


def _show_rows(call: Invocation) -> None:
    call.show(call.run())


def _shared(
    db: Annotated[
        str | None, Option("The store. Default: APPALENS_DB, else appalens.duckdb.", "FILE")
    ] = None,
    format: Annotated[Format, Option("How to print the rows.")] = "table",
    limit: Annotated[
        int | None, Option(f"At most N rows. Default: {TERMINAL_ROWS} on a terminal, else all.", "N")
    ] = None,
    wide: Annotated[bool, Option("Print every column, as one table.")] = False,
) -> None:
    """The options that say where the store is and how to print rows. They become fields of `Invocation`."""


def command_for(name: str, method_name: str) -> Any:
    method = inspect.unwrap(getattr(Lens, method_name))
    present = _PRESENTERS.get(method_name, _show_rows)
    of_method, of_presenter = _options_of(method), _options_of(present)
    store, *printing = _options_of(_shared)
    shared = [store] if "self" in inspect.signature(method).parameters else []
    if method_name not in _WITHOUT_ROWS:
        shared += printing

    def run(**typed: Any) -> None:
        call = Invocation(method_name, _values(of_method, typed), **_values(shared, typed))
        try:
            if call.limit is not None and call.limit < 1:
                raise UsageError(f"--limit cannot be {call.limit}; give 1 or more")
            present(call, **_values(of_presenter, typed))
            sys.stdout.flush()
        except BrokenPipeError:  # `appalens ... | head`
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            if not call.has_answer:
                say("error: the output was closed before the command was done")
                raise typer.Exit(2) from None
        except (AppalensError, OSError) as error:
            say(f"error: {error.for_terminal() if isinstance(error, AppalensError) else error}")
            raise typer.Exit(2) from error
        if call.has_failed:
            raise typer.Exit(1)

    own = [each for each in of_method if not is_filter(each)]
    filters = [each for each in of_method if is_filter(each)]
    parameters = [_for_typer(each) for each in (*own, *of_presenter, *filters, *shared)]
    vars(run)["__signature__"] = inspect.Signature(parameters)
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    app = typer.Typer(add_completion=False, rich_markup_mode=None)
    app.command(name, cls=_PlainUsage, help=help_of(method_name))(run)
    return typer.main.get_command(app)


def _options_of(function: Callable[..., Any]) -> list[Parameter]:
    return [parameter for parameter in parameters_of(function) if parameter.option is not None]


def help_of(method_name: str) -> str:
    """Its docstring, with options in place of parameters, and no paragraph that begins "In Python"."""
    method = inspect.unwrap(getattr(Lens, method_name))
    paragraphs = (inspect.getdoc(method) or "").split("\n\n")
    text = "\n\n".join(each for each in paragraphs if not each.startswith("In Python"))
    flags = {each.name: each.flag for each in _options_of(method) if not isinstance(each.option, Argument)}
    text = re.sub(r"`(\w+)`", lambda found: flags.get(found[1], found[0]), text)
    return text.replace("\n\nExample", "\n\n\b\nExample")  # \b keeps an example on one line


def _for_typer(parameter: Parameter) -> inspect.Parameter:
    option, default = parameter.option, parameter.python.default
    assert option is not None
    kind: Any = next((each for each in (bool, int, float) if each in parameter.types), str)
    if parameter.choices:
        kind = Literal[parameter.choices]
    if parameter.takes_several:
        kind = list[kind]
    if default == () or (option.metavar or "").startswith("["):
        default = None
    if kind is bool:
        default = False

    if isinstance(option, Argument):
        declared = typer.Argument(metavar=option.metavar, help=option.help)
    else:
        flags = [parameter.flag, *_SHORT_FLAGS.get(parameter.flag, [])]
        help = f"{option.help} Repeatable." if parameter.takes_several else option.help
        declared = typer.Option(*flags, metavar=option.metavar, help=help)
    annotation = Annotated[kind, declared]
    return inspect.Parameter(
        parameter.name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation
    )


def _values(parameters: Sequence[Parameter], typed: dict[str, Any]) -> dict[str, Any]:
    """What the user typed for `parameters`, as a caller in Python would give it."""
    values = {}
    for parameter in parameters:
        value = typed[parameter.name]
        is_spread = parameter.python.kind is inspect.Parameter.VAR_POSITIONAL
        if parameter.is_switched_off:
            value = False if value else parameter.python.default
        elif isinstance(value, list) and len(value) == 1 and not is_spread:
            value = value[0]
        if value is not None:
            values[parameter.name] = value
    return values


class _PlainUsage(TyperCommand):
    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        """`PATH... [FILE]`, where Typer would write `{PATH...}... [[FILE]]`."""
        arguments = (param for param in self.params if isinstance(param, TyperArgument))
        return ["[OPTIONS]", *(str(argument.metavar) for argument in arguments)]
