"""The metrics that a comparison has, each declared once.

A rate that is a sum of events over a sum of trials needs only its declaration, with a `Share` as its
estimator. Another kind of estimator is a class here, and a case in analysis/comparison/records.py.
"""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, auto

RATE_MARGIN = 0.02
RELATIVE_MARGIN = 0.1


class Unit(Enum):
    RATE = auto()  # a share of 1; its margin is absolute
    SECONDS = auto()  # its margin is a share of the value before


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


Estimator = FromDecisions | Share


@dataclass(frozen=True)
class Metric:
    name: str
    label: str
    unit: Unit = Unit.RATE
    bad_direction: str = "up"  # the verdict that fails a gate
    margin: float = RATE_MARGIN
    producers: tuple[str, ...] = ("appa",)
    needs: Needs = Needs.OUTCOMES
    estimator: Estimator = FromDecisions()
    adjusted: str | None = None  # the metric that allows for a change in the traffic
    watched: bool = False  # whether the review raises a finding when it gets worse
    is_detail: bool = False  # left out where people read, unless a gate asks for it
    is_routine: bool = False  # a move is neither better nor worse, though a gate can ask for it

    def margin_at(self, before: float | None, *, rate: float | None, relative: float | None) -> float:
        """How small a change counts as none. `rate` and `relative` are the user's margins, if given."""
        if self.unit is Unit.RATE:
            return self.margin if rate is None else rate
        return (self.margin if relative is None else relative) * (before or 0)


def _remedies(outcome: str) -> Share:
    return Share(outcome, "attempts", "remedy attempts")


_ALL = ("appa", "acp", "awp")
_DECLARED = (
    Metric(
        "stuck_rate",
        "Stuck conversations",
        needs=Needs.CONVERSATIONS,
        adjusted="stuck_rate_adjusted",
        watched=True,
    ),
    Metric(
        "stuck_rate_adjusted", "Stuck conversations at equal task mix and depth", needs=Needs.CONVERSATIONS
    ),
    Metric(
        "stuck_rate_depth_adjusted",
        "Stuck conversations at equal depth",
        needs=Needs.CONVERSATIONS,
        is_detail=True,
    ),
    Metric("denial_rate", "Denial rate", producers=_ALL, adjusted="denial_rate_mix_adjusted", watched=True),
    Metric("denial_rate_mix_adjusted", "Denial rate at equal tool mix", producers=_ALL),
    Metric("denial_rate_from_mix", "Denial rate from the tool mix", producers=_ALL, is_detail=True),
    Metric("block_rate", "Block rate", needs=Needs.KINDS, adjusted="block_rate_mix_adjusted", watched=True),
    Metric("block_rate_mix_adjusted", "Block rate at equal tool mix", needs=Needs.KINDS),
    Metric("block_rate_from_mix", "Block rate from the tool mix", needs=Needs.KINDS, is_detail=True),
    Metric("narrowing_rate", "Narrowing rate", needs=Needs.KINDS, is_routine=True),
    Metric("error_rate", "Error rate", producers=_ALL, watched=True),
    Metric(
        "remedy_success_rate",
        "Remedy success rate",
        bad_direction="down",
        estimator=_remedies("executed"),
        watched=True,
    ),
    Metric(
        "remedy_executed_share",
        "Remedies executed",
        bad_direction="down",
        estimator=_remedies("executed"),
        is_detail=True,
    ),
    Metric("remedy_declined_share", "Remedies declined", estimator=_remedies("declined")),
    Metric("remedy_no_answer_share", "Remedies unanswered", estimator=_remedies("no_answer")),
    Metric("remedy_refused_share", "Remedies refused", estimator=_remedies("refused")),
    Metric(
        "external_no_answer_rate",
        "External calls unanswered",
        estimator=Share("unanswered", "external_calls", "external calls"),
        watched=True,
    ),
    Metric(
        "store_failure_rate",
        "Store failure rate",
        estimator=Share("store_failures", "checks", "checks", unknown_if="faults_unseen"),
        watched=True,
    ),
    Metric(
        "hook_refusal_rate",
        "Hook refusal rate",
        estimator=Share("refused_hooks", "hooks", "hooks"),
        watched=True,
    ),
    Metric(
        "p95_s",
        "p95 check time",
        Unit.SECONDS,
        margin=RELATIVE_MARGIN,
        producers=_ALL,
        adjusted="p95_depth_adjusted_s",
        watched=True,
    ),
    Metric(
        "p95_depth_adjusted_s",
        "p95 check time at equal depth",
        Unit.SECONDS,
        margin=RELATIVE_MARGIN,
        producers=_ALL,
        needs=Needs.CONVERSATIONS,
    ),
)

# By name, in the order of the output.
METRICS = {metric.name: metric for metric in _DECLARED}
