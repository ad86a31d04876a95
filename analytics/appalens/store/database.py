"""The one door that SQL goes through."""

from __future__ import annotations

import logging
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib.resources import files
from typing import TYPE_CHECKING, Any, TypeVar

import duckdb

if TYPE_CHECKING:
    import polars as pl
    import pyarrow as pa

log = logging.getLogger("appalens.sql")

T = TypeVar("T")

# DuckDB advises a relation, which saves a copy of the rows. But it parses and binds each query twice, and for
# all but the largest results that takes longer than the copy.
warnings.filterwarnings("ignore", "Arrow output on a DB-API result", module=__name__)

_parsed: dict[str, list[duckdb.Statement]] = {}  # by their text. Any connection can run them.


@cache
def sql_text(name: str) -> str:
    """The text of `queries/<name>.sql`."""
    return files("appalens.queries").joinpath(f"{name}.sql").read_text(encoding="utf-8")


@cache
def sql_names(folder: str) -> tuple[str, ...]:
    """The queries in `queries/<folder>/` and the folders within it, in the order of their names."""
    found: list[str] = []
    for entry in files("appalens.queries").joinpath(folder).iterdir():
        if entry.is_dir():
            found += sql_names(f"{folder}/{entry.name}")
        elif entry.name.endswith(".sql"):
            found.append(f"{folder}/{entry.name.removesuffix('.sql')}")
    return tuple(sorted(found))


def is_interruption(error: BaseException) -> bool:
    """Whether Ctrl-C caused `error`. DuckDB reports it in several ways, by where the query was."""
    if isinstance(error, duckdb.InterruptException) or isinstance(error.__cause__, KeyboardInterrupt):
        return True
    return str(error) == "Query interrupted" or "KeyboardInterrupt" in str(error)


def is_past_memory_limit(error: duckdb.Error) -> bool:
    """A commit that runs out of memory fails as a transaction."""
    if isinstance(error, duckdb.TransactionException):
        return any(
            sign in str(error) for sign in ("failed to pin", "failed to allocate", "could not allocate")
        )
    return isinstance(error, duckdb.OutOfMemoryException)


class Database:
    """An open store. Queries are named by their path under `queries/`; values are bound, never pasted in."""

    def __init__(self, connection: duckdb.DuckDBPyConnection) -> None:
        self._connection = connection
        self._of_threads = {threading.get_ident(): connection}

    @property
    def connection(self) -> duckdb.DuckDBPyConnection:
        """A connection runs one query at a time, so each thread gets its own. They close with the first."""
        thread = threading.get_ident()
        if thread not in self._of_threads:
            self._of_threads[thread] = self._connection.cursor()
        return self._of_threads[thread]

    def execute(self, name: str, part: str | None = None, /, **values: Any) -> duckdb.DuckDBPyConnection:
        """Run each statement of a query, or of a `part` of its text, with those of `values` that it names."""
        with self._running(name, values, part) as (last, bound):
            return self.connection.execute(last, bound)

    def query(self, name: str, /, **values: Any) -> pl.DataFrame:
        """The rows of a query's last statement."""
        import polars as pl

        return pl.DataFrame(pl.from_arrow(self.execute(name, **values).to_arrow_table(), rechunk=False))

    def batches(self, name: str, rows: int, /, **values: Any) -> pa.RecordBatchReader:
        """As `query`, so many rows at a time, for a result that may not fit in memory."""
        with self._running(name, values) as (last, bound):
            return self.connection.sql(last, params=bound).to_arrow_reader(rows)

    def rows(self, name: str, /, **values: Any) -> list[tuple[Any, ...]]:
        return self.execute(name, **values).fetchall()

    def holds(self, name: str, /, **values: Any) -> bool:
        """The answer of a query that gives one yes or no."""
        ((answer,),) = self.rows(name, **values)
        return bool(answer)

    def run_statements(self, name: str, /, **values: Any) -> None:
        """Run the statements that a query writes, for what SQL cannot take as a parameter."""
        for (statement,) in self.rows(name, **values):
            self.connection.execute(statement)

    @contextmanager
    def _running(
        self, name: str, values: dict[str, Any], part: str | None = None
    ) -> Iterator[tuple[Any, dict[str, Any]]]:
        """Runs all statements but the last, which it hands over with its values."""
        log.debug("%s.sql with %s", name, values)
        text = part or sql_text(name)
        try:
            if text not in _parsed:
                _parsed[text] = self.connection.extract_statements(text)
            *first, last = (
                (statement, {key: values[key] for key in statement.named_parameters})
                for statement in _parsed[text]
            )
            for statement, bound in first:
                self.connection.execute(statement, bound)
            yield last
        except duckdb.Error as error:
            error.add_note(f"in queries/{name}.sql")
            raise

    @contextmanager
    def using(self, **frames: Any) -> Iterator[None]:
        """Let queries read Arrow tables or Polars frames under the given names."""
        for name, frame in frames.items():
            self.connection.register(name, frame)
        yield
        for name in frames:
            self.connection.unregister(name)

    def with_enough_memory(self, transaction: Callable[[], T]) -> T:
        """Not every step can spill, so a transaction that meets the memory limit is run again with more."""
        try:
            return transaction()
        except duckdb.Error as error:
            if not is_past_memory_limit(error):
                raise
        has_many_records = self.holds("store/has_many_records")
        self.execute("store/lift_memory_limit" if has_many_records else "store/raise_memory_limit")
        return transaction()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        self.connection.begin()
        try:
            yield
        except BaseException:
            with suppress(duckdb.Error):  # the first failure is the one to report
                self.connection.interrupt()  # after Ctrl-C the query is still running
                self.connection.rollback()
            raise
        self.connection.commit()
