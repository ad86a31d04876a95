"""Splits a question's answer by the dimensions that the user names."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import polars as pl

from appalens.analysis.conditions import check_attribute
from appalens.analysis.scope import Scope
from appalens.errors import check_choice
from appalens.questions.dimensions import ANY_RESOURCE, PERIODS, is_resource_attribute
from appalens.questions.question import Question
from appalens.store.database import Database

By = str | Sequence[str] | None

_IN_ORDER = (*PERIODS, "depth", "depth_band")


@dataclass(frozen=True)
class Grouping:
    """The chosen ones of a question's dimensions. Its SQL has a column `by_NAME` for each that it allows."""

    chosen: tuple[str, ...]

    @classmethod
    def for_question(cls, question: Question, by: By) -> Grouping:
        """`by` is one name, several names, or names with commas between them."""
        if by is None:
            by = question.default_by
        texts = by if isinstance(by, Iterable) and not isinstance(by, str) else [by]
        chosen = dict.fromkeys(name.strip() for text in texts for name in str(text).split(","))
        for name in chosen:
            if not (ANY_RESOURCE in question.dimensions and is_resource_attribute(name)):
                check_choice("by", name, question.dimensions)
        return cls(tuple(chosen))

    @property
    def keys(self) -> list[str]:
        return [_column(name) for name in self.chosen]

    def of_metrics(self, *attributes: str) -> list[str]:
        """Those by which an instrument that has `attributes` can be split."""
        return [
            name for name in self.chosen if name in (*PERIODS, *attributes) or is_resource_attribute(name)
        ]

    def rows(self, db: Database, name: str, scope: Scope, *weights: str, **values: object) -> pl.DataFrame:
        """The rows of a query, arranged."""
        return self.arrange(db, self.query(db, name, scope, **values), *weights)

    def query(self, db: Database, name: str, scope: Scope, **values: object) -> pl.DataFrame:
        """The rows of a query, with only the chosen dimensions, and those first."""
        rows = db.query(name, scope=scope.value, producer=scope.producer, by=list(self.chosen), **values)
        keys = [self._key(db, rows, dimension).alias(_column(dimension)) for dimension in self.chosen]
        figures = [column for column in rows if not column.name.startswith("by_")]
        return pl.DataFrame([*keys, *figures])

    def _key(self, db: Database, rows: pl.DataFrame, dimension: str) -> pl.Series:
        if not is_resource_attribute(dimension):
            return rows[f"by_{dimension}"]
        check_attribute(db, dimension)
        cohorts = db.query("scope/cohorts", by=list(self.chosen))
        named = rows.select("by_cohort").join(cohorts, "by_cohort", "left", maintain_order="left")
        return named["values"].list.get(self.chosen.index(dimension))

    def arrange(self, db: Database, rows: pl.DataFrame, *weights: str) -> pl.DataFrame:
        """`rows` in order of time or depth, then heaviest first. `policy` is the name, else the id."""
        leading = [key for key in self.keys if key in _IN_ORDER]
        rest = [key for key in self.keys if key not in leading]
        if order := [*leading, *weights, *rest]:
            descending = [name in weights for name in order]
            rows = rows.sort(order, descending=descending, nulls_last=True, maintain_order=True)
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


def _column(dimension: str) -> str:
    return "policy_id" if dimension == "policy" else dimension
