"""The metrics that a comparison has, each declared once.

A rate that is a sum of events over a sum of trials needs only its declaration, with a `Share` as its
estimator. Another kind of estimator is a class here, and a case in analysis/comparison/records.py.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import partial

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
    within: str | None = None  # a column whose mix is allowed for
    doubt: str | None = None  # a column that holds a caveat on some items
    unended: str | None = None  # a column that marks the items whose final value is not recorded


Estimator = FromDecisions | Share | OverItems


@dataclass(frozen=True)
class Traffic:
    """What a producer's sides consist of."""

    conversation: str
    item: str
    counted_by: str  # the metric that covers all items
    missing: str  # what an empty side lacks


TRAFFIC = {
    "appa": Traffic("conversation", "check", "error_rate", "decision"),
    "acp": Traffic("session", "turn", "turn_failure_rate", "turn or request"),
    "awp": Traffic("run", "run", "run_success_rate", "run or tool call"),
}


def traffic_of(producer: str) -> Traffic:
    """Conversations of checks, as APPA's, unless the producer has words of its own."""
    return TRAFFIC.get(producer, TRAFFIC["appa"])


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
    margin: float = RATE_MARGIN
    producers: tuple[str, ...] | Every = ("appa",)
    on_request: tuple[str, ...] = ()  # producers for which it is always 0, so that only a gate gets its row
    needs: Needs = Needs.OUTCOMES
    counts_failures: bool = False  # which the event log does not record
    estimator: Estimator = FromDecisions()
    adjusted: str | None = None  # the metric that allows for a change in the traffic
    watched: bool = False  # whether the review raises a finding when it gets worse
    is_detail: bool = False  # left out where people read, unless a gate asks for it
    is_routine: bool = False  # a move is neither better nor worse, though a gate can ask for it

    def margin_at(self, before: float | None, *, rate: float | None, relative: float | None) -> float:
        """How small a change counts as none. `rate` and `relative` are the user's margins, if given."""
        if self.unit in (Quantity.RATE, Quantity.SCORE):
            return self.margin if rate is None else rate
        return (self.margin if relative is None else relative) * (before or 0)


def _remedies(outcome: str) -> Share:
    return Share(outcome, "attempts", "remedy attempts")


def _of_turns(name: str, label: str, unit: Quantity, estimator: OverItems) -> Metric:
    margin = RATE_MARGIN if unit is Quantity.RATE else RELATIVE_MARGIN
    return Metric(name, label, unit, margin=margin, producers=("acp",), estimator=estimator, watched=True)


def _of_runs(
    name: str, label: str, unit: Quantity, estimator: OverItems, bad_direction: str = "up"
) -> tuple[Metric, Metric]:
    """The metric as counted, and at an equal mix of workflows."""
    adjusted = Metric(
        f"{name.removesuffix('_s')}_mix_adjusted{'_s' if unit is Quantity.SECONDS else ''}",
        f"{label} at equal workflow mix",
        unit,
        bad_direction,
        margin=RATE_MARGIN if unit in (Quantity.RATE, Quantity.SCORE) else RELATIVE_MARGIN,
        producers=("awp",),
        estimator=replace(estimator, within="workflow"),
    )
    plain = replace(
        adjusted, name=name, label=label, estimator=estimator, adjusted=adjusted.name, watched=True
    )
    return plain, adjusted


_turns, _runs = partial(OverItems, "compare/turns"), partial(OverItems, "compare/runs")
_ended_runs = partial(_runs, unended="unended")
_OF_ACP = (
    _of_turns("turn_failure_rate", "Turn failure rate", Quantity.RATE, _turns("failed", "turns")),
    _of_turns(
        "tokens_per_turn",
        "Tokens per turn",
        Quantity.TOKENS,
        _turns("total_tokens", "turns with usage", doubt="tokens_doubt"),
    ),
    _of_turns(
        "cost_per_turn_usd",
        "Cost per turn",
        Quantity.DOLLARS,
        _turns("cost_usd", "turns with a cost in dollars", doubt="cost_doubt"),
    ),
    _of_turns(
        "permission_requests_per_turn",
        "Permission requests per turn",
        Quantity.COUNT,
        _turns("requests", "turns"),
    ),
    _of_turns(
        "wait_per_turn_s", "Wait for permission per turn", Quantity.SECONDS, _turns("wait_s", "timed turns")
    ),
    _of_turns(
        "turn_p95_s", "p95 turn time", Quantity.SECONDS, _turns("duration_s", "timed turns", quantile=0.95)
    ),
)
_OF_AWP = (
    *_of_runs(
        "run_success_rate",
        "Run success rate",
        Quantity.RATE,
        _runs("succeeded", "runs", doubt="end_doubt"),
        "down",
    ),
    *_of_runs(
        "tokens_per_run",
        "Tokens per run",
        Quantity.TOKENS,
        _ended_runs("tokens", "runs with tokens", doubt="amount_doubt"),
    ),
    *_of_runs(
        "run_time_s",
        "Run time",
        Quantity.SECONDS,
        _ended_runs("run_time_s", "ended runs", doubt="amount_doubt"),
    ),
    *_of_runs(
        "iterations_per_run", "Iterations per run", Quantity.COUNT, _ended_runs("iterations", "ended loops")
    ),
    *_of_runs(
        "gate_rejections_per_run",
        "Gate rejections per run",
        Quantity.COUNT,
        _ended_runs("gate_rejections", "loops"),
    ),
    *_of_runs(
        "evaluation_score",
        "Evaluation score",
        Quantity.SCORE,
        _ended_runs("evaluation_score", "evaluated runs"),
        "down",
    ),
)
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
    Metric(
        "denial_rate",
        "Denial rate",
        producers=Every.PRODUCER,
        adjusted="denial_rate_mix_adjusted",
        watched=True,
    ),
    Metric("denial_rate_mix_adjusted", "Denial rate at equal tool mix", producers=Every.PRODUCER),
    Metric("denial_rate_from_mix", "Denial rate from the tool mix", producers=Every.PRODUCER, is_detail=True),
    Metric("block_rate", "Block rate", needs=Needs.KINDS, adjusted="block_rate_mix_adjusted", watched=True),
    Metric("block_rate_mix_adjusted", "Block rate at equal tool mix", needs=Needs.KINDS),
    Metric("block_rate_from_mix", "Block rate from the tool mix", needs=Needs.KINDS, is_detail=True),
    Metric("narrowing_rate", "Narrowing rate", needs=Needs.KINDS, is_routine=True),
    Metric(
        "error_rate",
        "Error rate",
        producers=Every.PRODUCER,
        on_request=("acp", "awp"),
        counts_failures=True,
        watched=True,
    ),
    Metric(
        "remedy_success_rate",
        "Remedy success rate",
        counts_failures=True,
        bad_direction="down",
        estimator=_remedies("executed"),
        watched=True,
    ),
    Metric(
        "remedy_executed_share",
        "Remedies executed",
        counts_failures=True,
        bad_direction="down",
        estimator=_remedies("executed"),
        is_detail=True,
    ),
    Metric(
        "remedy_declined_share", "Remedies declined", counts_failures=True, estimator=_remedies("declined")
    ),
    Metric(
        "remedy_no_answer_share",
        "Remedies unanswered",
        counts_failures=True,
        estimator=_remedies("no_answer"),
    ),
    Metric("remedy_refused_share", "Remedies refused", counts_failures=True, estimator=_remedies("refused")),
    Metric(
        "external_no_answer_rate",
        "External calls unanswered",
        estimator=Share("unanswered", "external_calls", "external calls"),
        watched=True,
    ),
    Metric(
        "store_failure_rate",
        "Store failure rate",
        counts_failures=True,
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
        Quantity.SECONDS,
        margin=RELATIVE_MARGIN,
        producers=Every.TIMING_PRODUCER,
        adjusted="p95_depth_adjusted_s",
        watched=True,
    ),
    Metric(
        "p95_depth_adjusted_s",
        "p95 check time at equal depth",
        Quantity.SECONDS,
        margin=RELATIVE_MARGIN,
        producers=Every.TIMING_PRODUCER,
        needs=Needs.CONVERSATIONS,
    ),
)

# By name, in the order of the output.
METRICS = {metric.name: metric for metric in (*_OF_ACP, *_OF_AWP, *_DECLARED)}
