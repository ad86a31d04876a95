"""Describes the rows that answer a question. Its tables and its chart are derived from that."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from appalens.questions.dimensions import ANY_RESOURCE, is_resource_attribute
from appalens.questions.options import ALL_FILTERS


@dataclass(frozen=True)
class Bars:
    """A bar for each row, made of `parts` and named by `names` or else the keys."""

    parts: tuple[str, ...]
    axis: str
    names: tuple[str, ...] = ()
    color_by: str | None = None
    stack_by: str | None = None  # the rows of one name make one bar, with a part for each value of this


@dataclass(frozen=True)
class Counts:
    """A `total` made of `parts`: bars for each key, and along the time when split by a period."""

    total: str
    parts: tuple[str, ...] = ()


@dataclass(frozen=True)
class Drawn:
    """A chart that takes code: the function of this name in `report/charts/drawings.py`."""

    function: str


@dataclass(frozen=True, eq=False)
class Question:
    name: str  # of the method of `Lens`
    keys: tuple[str, ...] = ()  # the columns that always tell rows apart, for a short form or a chart
    dimensions: tuple[str, ...] = ()  # what `by` can add to the keys
    default_by: tuple[str, ...] = ()
    has_units: bool = True  # its columns have the units that `units.py` gives their names
    short: tuple[str, ...] | None = None  # what a terminal shows after the keys; None is every column
    hidden: tuple[str, ...] = ()  # what a terminal leaves out of every column
    chart: Bars | Counts | Drawn | None = None
    layout: str | None = None  # where one table will not do: "module.function" in `report/terminal/`
    untrusted: tuple[str, ...] = ()  # the columns, besides `tool`, that can hold text written by an agent
    filters: tuple[str, ...] = ALL_FILTERS
    producer: str | None = None  # the only one that records this

    @property
    def words(self) -> str:
        return self.name.replace("_", " ")

    def is_key(self, column: str) -> bool:
        if column in self.keys or column in self.dimensions:
            return True
        return ANY_RESOURCE in self.dimensions and is_resource_attribute(column)

    def keys_in(self, columns: Sequence[str]) -> list[str]:
        return [column for column in columns if self.is_key(column)]

    def untrusted_in(self, columns: Sequence[str]) -> list[str]:
        """Those that can hold an agent's text. It can call a tool of any name, and the call is recorded."""
        reads_recorded_calls = "tool" in self.filters
        names = (*self.untrusted, "tool") if reads_recorded_calls else self.untrusted
        return [name for name in dict.fromkeys(names) if name in columns]

    def splits(self) -> str:
        """A sentence on what `by` takes."""
        *others, last = self.dimensions
        listed = f"{', '.join(others)} or {last}" if others else last
        if self.default_by:
            return f"Split by {listed}. Default: {','.join(self.default_by)}."
        return f"Split by {listed}."


ANY_ROWS = Question(name="", filters=())  # stands in where rows answer no question
