"""What every part of `Lens` builds on.

A command is stated once, as a method: its docstring is the help, and each parameter that is marked as an
`Option` or `Argument` is one on the command line. `appalens --help` reads the methods, so their modules
import everything that is slow to load, such as Polars or DuckDB, inside the functions.
"""

from __future__ import annotations

import functools
import inspect
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from appalens.api.parameters import checked_keywords, parameters_of
from appalens.api.wording import METHODS, in_python
from appalens.errors import AppalensError
from appalens.questions.options import Filters
from appalens.questions.question import Question

if TYPE_CHECKING:
    import polars as pl

    from appalens.analysis.scope import Scope
    from appalens.api.result import Result
    from appalens.store.database import Database

StrPath = str | os.PathLike[str]
Paths = StrPath | Iterable[StrPath]
Names = str | Iterable[str]


class Base:
    def __init_subclass__(cls) -> None:
        for name, member in list(vars(cls).items()):
            if isinstance(member, staticmethod):
                setattr(cls, name, staticmethod(_public(member.__func__)))
            elif inspect.isfunction(member) and not name.startswith("_"):
                setattr(cls, name, _public(member))

    def __init__(self, path: StrPath | None = None) -> None:
        from appalens.store.file import Store

        self.path = Path(path or os.environ.get("APPALENS_DB") or "appalens.duckdb").expanduser()
        self._store = Store(self.path)
        if "ipykernel" in sys.modules:  # in a notebook, where the user's own charts must draw offline too
            from appalens.report.charts.offline import draw_offline

            draw_offline()

    def __repr__(self) -> str:
        return f"appalens.open({str(self.path)!r})"

    @contextmanager
    def _scoped(self, filters: Filters, question: Question | None = None) -> Iterator[tuple[Database, Scope]]:
        """The open store, and the filters resolved against it."""
        from appalens.analysis.scope import resolve

        if question is not None and question.producer is not None:
            filters = filters | {"producer": question.producer}
        with self._store.read() as db:
            yield db, resolve(db, filters)


def answer(question: Question | str, rows: pl.DataFrame, *notes: str) -> Result:
    """`rows` and `notes` as the answer to `question`, which is a declaration or its name."""
    from appalens.api.result import Result

    return Result.answering(question, rows, *notes)


def listed(*given: Paths | None) -> list[str]:
    """All the names or paths, whether each is given alone or in a collection."""
    found = []
    for each in given:
        if isinstance(each, str | os.PathLike):
            found.append(os.fspath(each))
        elif each is not None:
            found += [os.fspath(path) for path in each]
    return found


def _public(function: Callable[..., Any]) -> Callable[..., Any]:
    """`function` with its arguments checked and documented, and its errors in Python's terms."""
    parameters = METHODS[function.__name__] = parameters_of(function)

    @functools.wraps(function)
    def method(*arguments: Any, **keywords: Any) -> Any:
        try:
            return function(*arguments, **checked_keywords(function, keywords))
        except AppalensError as error:
            error.in_python = in_python(error.for_terminal(), function.__name__)
            raise

    # Type checkers read `**filters: Unpack[...]`, but `help()` and completion need each key as a parameter.
    signature = inspect.signature(function)
    own = [signature.parameters["self"]] if "self" in signature.parameters else []
    vars(method)["__signature__"] = signature.replace(parameters=own + [each.python for each in parameters])
    lines = [f"    {each.name}: {each.help_in_python}" for each in parameters if each.option]
    method.__doc__ = "\n".join([inspect.getdoc(function) or "", "\nArgs:" if lines else "", *lines])
    return method
