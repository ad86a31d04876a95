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

from appalens import paths
from appalens.api.parameters import Parameter, checked_keywords, parameters_of
from appalens.api.wording import METHODS, in_python
from appalens.errors import AppalensError
from appalens.questions import catalog
from appalens.questions.options import Filters, Reads
from appalens.questions.question import ANY_ROWS, Question

if TYPE_CHECKING:
    import polars as pl

    from appalens.analysis.scope import Scope
    from appalens.api.config_file import FoundConfig
    from appalens.api.result import Result
    from appalens.store.database import Database
    from appalens.table import Table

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

        given = os.fspath(path or os.environ.get("APPALENS_DB") or "appalens.duckdb")
        self.path = Path(paths.find(given, paths.search_folders())).expanduser()
        in_notebook = _runs_in_a_kernel()
        self._store = Store(self.path, waits_out_locks=in_notebook)
        if in_notebook:  # where the user's own charts must draw offline too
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

    def _ask(self, analysis: Callable[..., Table], filters: Filters, **options: Any) -> Result:
        """Run a function of `analysis/`, which has the same name as its question. Where that has several
        views, the function declares which its rows are."""
        from appalens.analysis.log_only import notes_on_period

        question = catalog.get(analysis.__name__)
        with self._scoped(filters, question) as (db, scope):
            rows = analysis(db, scope, **options)
            view = question if rows.declaration is ANY_ROWS else rows.declaration
            return answer(view, rows, *notes_on_period(db, scope))

    def _config(self, given: StrPath | None, *policies: Paths | None, local: bool = False) -> FoundConfig:
        """The `appalens.toml` that is `given`, else the first where the user started, beside one of the
        `policies` or beside the store. An event log also leads to the policy of this machine's runtime."""
        from appalens.api.config_file import FoundConfig
        from appalens.ingest.local import policy_files

        if given is not None:
            return FoundConfig.at(Path(given).expanduser())
        files = [Path(policy).expanduser() for policy in listed(*policies)]
        neighbours = [*filter(Path.is_file, files), self.path]
        if not files and (of_runtime := policy_files()) and (local or self._has_event_log()):
            neighbours += of_runtime
        return FoundConfig.first_in(paths.search_folders(*neighbours))

    def _has_event_log(self) -> bool:
        if not self.path.exists():
            return False
        with self._store.read() as db:
            return bool(db.rows("policy/recorded_texts"))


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
    # Type checkers read `**filters: Unpack[...]`, but `help()` and completion need each key as a parameter.
    written = inspect.signature(function)
    own = [written.parameters["self"]] if "self" in written.parameters else []
    signature = written.replace(parameters=own + [each.python for each in parameters])

    @functools.wraps(function)
    def method(*arguments: Any, **keywords: Any) -> Any:
        try:
            call = signature.bind(*arguments, **checked_keywords(function, keywords))
            _find_inputs(call.arguments, parameters)
            return function(*call.args, **call.kwargs)
        except AppalensError as error:
            error.in_python = in_python(error.for_terminal(), function.__name__)
            raise

    vars(method)["__signature__"] = signature
    lines = [f"    {each.name}: {each.help_in_python}" for each in parameters if each.option]
    method.__doc__ = "\n".join([inspect.getdoc(function) or "", "\nArgs:" if lines else "", *lines])
    return method


def _find_inputs(arguments: dict[str, Any], parameters: Iterable[Parameter]) -> None:
    """Replace each relative path with the file that it stands for. Others can lie beside a policy."""
    store = [arguments["self"].path] if "self" in arguments else []
    policies: list[Path] = []
    for kind in (Reads.POLICY, Reads.FILE):
        # A policy can also be a registered name, which a folder of that name must not hide.
        folders = paths.search_folders(*policies, *store)
        find = functools.partial(paths.find, folders=folders, only_a_file=kind is Reads.POLICY)
        for name in (each.name for each in parameters if each.option and each.option.reads is kind):
            given = arguments.get(name)
            if isinstance(given, str | os.PathLike):
                arguments[name] = find(os.fspath(given))
            elif isinstance(given, Iterable):
                arguments[name] = [find(each) for each in listed(*given)]
            if kind is Reads.POLICY:
                policies += [Path(each).expanduser() for each in listed(arguments.get(name))]


def _runs_in_a_kernel() -> bool:
    """A script may import IPython too, so only a shell that has a kernel counts."""
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")
