"""Describes the rows that answer a question. Its tables and its chart are derived from that."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto

from appalens.questions.dimensions import ANY_RESOURCE, is_resource_attribute
from appalens.questions.options import ALL_FILTERS


class Unit(Enum):
    """How the values of a column are shown to a person. Programs always get them as they are."""

    PLAIN = auto()  # by type, and numbers with thousands separators
    SHARE = auto()  # 0 to 1, as a percentage
    SECONDS = auto()  # in the unit of time that suits the value
    DOLLARS = auto()
    LABEL = auto()  # as it is, such as the number of a line
    POLICY = auto()  # text in which policy ids are shortened


def counts(*columns: str) -> dict[str, Unit]:
    return dict.fromkeys(columns, Unit.PLAIN)


def shares(*columns: str) -> dict[str, Unit]:
    return dict.fromkeys(columns, Unit.SHARE)


def seconds(*columns: str) -> dict[str, Unit]:
    return dict.fromkeys(columns, Unit.SECONDS)


def dollars(*columns: str) -> dict[str, Unit]:
    return dict.fromkeys(columns, Unit.DOLLARS)


def labels(*columns: str) -> dict[str, Unit]:
    return dict.fromkeys(columns, Unit.LABEL)


def policies(*columns: str) -> dict[str, Unit]:
    return dict.fromkeys(columns, Unit.POLICY)


@dataclass(frozen=True)
class Bars:
    """A bar for each row, made of `parts` and named by `names` or else the keys."""

    parts: tuple[str, ...]
    axis: str
    names: tuple[str, ...] = ()
    color_by: str | None = None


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
    view: str | None = None  # where one method answers several questions: the `by` that selects this one
    keys: tuple[str, ...] = ()  # the columns that always tell rows apart
    dimensions: tuple[str, ...] = ()  # what `by` can add to the keys
    default_by: tuple[str, ...] = ()
    figures: Mapping[str, Unit] = field(default_factory=dict)  # NAME_low and NAME_high go with NAME
    other_columns: Unit = Unit.PLAIN
    short: tuple[str, ...] | None = None  # what a terminal shows after the keys; None is every column
    hidden: tuple[str, ...] = ()  # what a terminal leaves out of every column
    chart: Bars | Counts | Drawn | None = None
    layout: str | None = None  # where one table will not do: "module.function" in `report/terminal/`
    notebook_layout: str | None = None  # likewise: a function in `report/notebook.py`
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

    def unit(self, column: str) -> Unit:
        figure = column.removesuffix("_low").removesuffix("_high")
        if column in self.figures:
            return self.figures[column]
        if figure in self.figures:
            return self.figures[figure]
        if column in ("policy", "policy_id"):
            return Unit.POLICY
        return self.other_columns

    def splits(self) -> str:
        """A sentence on what `by` takes."""
        if not self.dimensions:
            return ""
        *others, last = self.dimensions
        listed = f"{', '.join(others)} or {last}" if others else last
        if self.default_by:
            return f"Split by {listed}. Default: {','.join(self.default_by)}."
        return f"Split by {listed}."
