"""How a metric of a comparison is declared.

A rate that is a sum of events over a sum of trials needs only its declaration, with a `Share` as its
estimator. Another kind of estimator is a class here, and a case in analysis/comparison/records.py.
"""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, auto

RATE_MARGIN = 0.02
RELATIVE_MARGIN = 0.1


class Quantity(Enum):
    RATE = auto()  # a share of 1; its margin is absolute
    SCORE = auto()  # from 0 to 1; its margin is absolute
    # The margin of the others is a share of the value before.
    SECONDS = auto()
    TOKENS = auto()
    DOLLARS = auto()
    COUNT = auto()


class Needs(Enum):
    """What a metric must see of each check, which decides whether a sample can support it."""

    OUTCOMES = auto()
    KINDS = auto()  # of denials, which only spans hold
    CONVERSATIONS = auto()  # every check of each, in order


@dataclass(frozen=True)
class FromDecisions:
    """Worked out, with its relatives, by one of `FAMILIES` in analysis/comparison/rows.py."""


@dataclass(frozen=True)
class Share:
    """Two columns of a query that has a row per `side` and `conversation`, as compare/records.sql has."""

    events: str
    trials: str
    noun: str  # what the trials are
    query: str = "compare/records"
    unknown_if: str | None = None  # a column that holds a reason where the events cannot be seen


@dataclass(frozen=True)
class OverItems:
    """The mean of a column in a query that has a row per turn or run, as compare/turns.sql has. Items that
    are NULL in it are left out."""

    query: str
    column: str
    noun: str  # the items that have it
    quantile: float | None = None  # in place of the mean
    is_like_for_like: bool = False  # within each `subject` of the query, such as a workflow
    doubt: str | None = None  # a column that holds a caveat on some items
    unended: str | None = None  # a column that marks the items whose final value is not recorded


Estimator = FromDecisions | Share | OverItems


class Every(Enum):
    """The producers of a metric that needs only decisions."""

    PRODUCER = auto()
    TIMING_PRODUCER = auto()  # one that times its decisions


@dataclass(frozen=True)
class Metric:
    name: str
    label: str
    unit: Quantity = Quantity.RATE
    bad_direction: str = "up"  # the verdict that fails a gate
    producers: tuple[str, ...] | Every = ("appa",)
    needs: Needs = Needs.OUTCOMES
    counts_failures: bool = False  # which the event log does not record
    estimator: Estimator = FromDecisions()
    adjusted: str | None = None  # the metric that gives this one like for like
    watched: bool = False  # whether the review raises a finding when it gets worse
    is_detail: bool = False  # left out where people read, unless a gate asks for it
    is_routine: bool = False  # a move is neither better nor worse, though a gate can ask for it

    def margin_at(self, before: float | None, *, rate: float | None, relative: float | None) -> float:
        """How small a change counts as none. `rate` and `relative` are the user's margins, if given."""
        if self.unit in (Quantity.RATE, Quantity.SCORE):
            return RATE_MARGIN if rate is None else rate
        return (RELATIVE_MARGIN if relative is None else relative) * (before or 0)


@dataclass(frozen=True, kw_only=True)
class ComparedTraffic:
    """What a producer's sides consist of. The defaults suit conversations of checks, such as APPA's."""

    producer: str
    conversation: str = "conversation"
    item: str = "check"
    counted_by: str = "error_rate"  # the metric that covers all items
    missing: str = "decision"  # what an empty side lacks
    metrics: tuple[Metric, ...] = ()  # those that only this producer has
    not_recorded: tuple[str, ...] = ()  # the shared metrics that this producer does not have
    traits: tuple[str, ...] = ()  # what a side can name of a whole conversation, as in `_NAME_traits`
