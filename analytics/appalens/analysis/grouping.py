"""Splits a question's answer by the dimensions that the user names."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from appalens.analysis.scope import Scope
from appalens.errors import check_choice
from appalens.store.database import Database

By = str | Sequence[str] | None

SHARED = ("policy", "day", "conversation", "service", "env")
_IN_ORDER = ("day", "depth", "depth_band")


@dataclass(frozen=True)
class Grouping:
    """The `chosen` ones of a question's dimensions. Its SQL has a column for each, NULL unless chosen."""

    allowed: tuple[str, ...]
    chosen: tuple[str, ...]

    @classmethod
    def of(cls, by: By, allowed: Sequence[str], default: Sequence[str] = ()) -> Grouping:
        """`by` is one name, several names, or names with commas between them."""
        given = default if by is None else [by] if isinstance(by, str) else by
        chosen = dict.fromkeys(name.strip() for text in given for name in str(text).split(","))
        for name in chosen:
            check_choice("by", name, allowed)
        return cls(tuple(allowed), tuple(chosen))

    @property
    def keys(self) -> list[str]:
        return [_column(name) for name in self.chosen]

    def query(self, db: Database, name: str, scope: Scope, **values: object) -> pl.DataFrame:
        """The rows of a query, with only the chosen dimensions, and those first."""
        rows = db.query(name, scope=scope.value, producer=scope.producer, by=list(self.chosen), **values)
        return rows.select(*self.keys, pl.exclude(*map(_column, self.allowed)))

    def arrange(self, db: Database, rows: pl.DataFrame, *weights: str) -> pl.DataFrame:
        """`rows` in order of time or depth, then heaviest first. `policy` is the name, else the id."""
        leading = [key for key in self.keys if key in _IN_ORDER]
        rest = [key for key in self.keys if key not in leading]
        descending = [False] * len(leading) + [True] * len(weights) + [False] * len(rest)
        rows = rows.sort(*leading, *weights, *rest, descending=descending, nulls_last=True)
        if "policy" in self.chosen:
            names = {key: name for key, name in db.rows("scope/policies") if name}
            named = rows["policy_id"].replace(names).alias("policy")
            rows = rows.clone().insert_column(rows.get_column_index("policy_id"), named)
        return rows

    def or_zeros(self, rows: pl.DataFrame, *counts: str) -> pl.DataFrame:
        """`rows`, or where totals were asked for and nothing matched, one row with `counts` at 0."""
        if self.chosen or rows.height:
            return rows
        return rows.clear(1).with_columns(pl.col(count).fill_null(0) for count in counts)


def shaped_like(template: pl.DataFrame, rows: pl.DataFrame) -> pl.DataFrame:
    """`rows` with the columns of `template`; NULL in those that it lacks."""
    return pl.concat([template.clear(), rows], how="diagonal_relaxed").select(template.columns)


def nothing_matches(what: str) -> str:
    return f"No {what} match, so there is nothing to measure. `appalens status` shows what the store holds."


def _column(dimension: str) -> str:
    return "policy_id" if dimension == "policy" else dimension
