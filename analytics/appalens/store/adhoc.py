"""Runs a user's own query, on a store that was opened for reading."""

from __future__ import annotations

import re
from datetime import date

import duckdb
import polars as pl
from duckdb.sqltypes import VARCHAR, DuckDBPyType

from appalens.errors import UsageError
from appalens.store.database import Database

_EXPLAIN = re.compile(r"^\s*explain\s+(analy[sz]e\s+)?", re.IGNORECASE)
_PIVOT = re.compile(r"\s*(pivot|select|from|with)\b", re.IGNORECASE)
_NESTED = ("list", "array", "struct", "map")
# Types that Polars lacks, or that would reach it as opaque bytes.
_FOREIGN = ("interval", "union", "bit", "bignum", "uhugeint", "variant", "geometry", "time with time zone")
_DAYS = [(limit - date(1970, 1, 1)).days for limit in (date.min, date.max)]


def run_query(db: Database, query: str) -> pl.DataFrame:
    """The rows of one query. The connection's settings keep it from writing or reaching other files."""
    try:
        _check(db, _EXPLAIN.sub("", query))
        if _EXPLAIN.match(query):
            plan = db.connection.execute(query).fetchall()[-1][-1]
            return pl.DataFrame({"plan": plan.splitlines()})
        return _frame(db.connection.sql(_unterminated(query)))
    except duckdb.Error as error:
        raise UsageError(" ".join(str(error).split("\n\nLINE")[0].split())) from None


def _check(db: Database, query: str) -> None:
    # Read-only is not enough: DuckDB lets COPY write to the store's own path and its temporary folder.
    kinds = [statement.type for statement in db.connection.extract_statements(query)]
    pivots = kinds == [duckdb.StatementType.MULTI] and _PIVOT.match(query)
    if kinds != [duckdb.StatementType.SELECT] and not pivots:
        raise UsageError("sql only reads: give one query, such as SELECT, DESCRIBE, SHOW or SUMMARIZE")


def _unterminated(query: str) -> str:
    """`query` up to its semicolon, so that it can be a subquery."""
    data = query.encode()
    ends = [start for start, _ in duckdb.tokenize(query) if data[start : start + 1] == b";"]
    return data[: ends[0]].decode() if ends else query


def _frame(rows: duckdb.DuckDBPyRelation) -> pl.DataFrame:
    names = _distinct(rows.columns)
    columns = (_readable(f"#{n}", kind).alias(f"c{n}") for n, kind in enumerate(rows.types, 1))
    frame = rows.select(*columns).pl()
    return pl.DataFrame([_native(*parts) for parts in zip(frame, rows.types, names, strict=True)])


def _readable(position: str, kind: DuckDBPyType) -> duckdb.Expression:
    column = duckdb.SQLExpression(position)
    if kind.id == "interval":
        return duckdb.FunctionExpression("epoch_us", column)
    return column.cast(VARCHAR) if _is_foreign(kind) else column


def _is_foreign(kind: DuckDBPyType) -> bool:
    if kind.id in _NESTED:
        return any(_is_foreign(child) for _, child in kind.children if isinstance(child, DuckDBPyType))
    return kind.id in _FOREIGN


def _native(column: pl.Series, kind: DuckDBPyType, name: str) -> pl.Series:
    if isinstance(column.dtype, pl.Date | pl.Datetime):
        if not column.dt.epoch("d").is_between(_DAYS[0], _DAYS[1]).all():
            raise UsageError(f"{name} holds a time outside the years 1 to 9999; cast it to VARCHAR")
        if kind.id == "timestamp with time zone":
            column = column.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    elif kind.id == "interval":
        column = column.cast(pl.Duration("us"))
    elif kind.id == "hugeint":  # what sum() makes of integers
        narrow = column.cast(pl.Int64, strict=False)
        column = narrow if narrow.null_count() == column.null_count() else column
    return column.alias(name)


def _distinct(names: list[str]) -> list[str]:
    """`names`, with a number after each that repeats an earlier one."""
    chosen: list[str] = []
    for name in names:
        free, number = name, 0
        while free in chosen or (number and free in names):
            number += 1
            free = f"{name}_{number}"
        chosen.append(free)
    return chosen
