"""The metrics that a comparison has: APPA's, those of any producer, and those that a producer declares."""

from __future__ import annotations

from typing import Any

from appalens.questions import catalog
from appalens.questions.metric import ComparedTraffic, Every, Metric, Needs, Quantity, Share


def _of_remedies(name: str, label: str, outcome: str, **traits: Any) -> Metric:
    """The share of remedy attempts that had `outcome`."""
    share = Share(outcome, "attempts", "remedy attempts")
    return Metric(name, label, counts_failures=True, estimator=share, **traits)


_DECLARED = (
    Metric(
        "stuck_rate",
        "Stuck conversations",
        needs=Needs.CONVERSATIONS,
        adjusted="stuck_rate_adjusted",
        watched=True,
    ),
    Metric("stuck_rate_adjusted", "Stuck conversations, like for like", needs=Needs.CONVERSATIONS),
    Metric(
        "stuck_rate_depth_adjusted",
        "Stuck conversations of similar length",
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
    Metric("denial_rate_mix_adjusted", "Denial rate, like for like", producers=Every.PRODUCER),
    Metric("denial_rate_from_mix", "Denial rate from the tool mix", producers=Every.PRODUCER, is_detail=True),
    Metric("block_rate", "Block rate", needs=Needs.KINDS, adjusted="block_rate_mix_adjusted", watched=True),
    Metric("block_rate_mix_adjusted", "Block rate, like for like", needs=Needs.KINDS),
    Metric("block_rate_from_mix", "Block rate from the tool mix", needs=Needs.KINDS, is_detail=True),
    Metric("narrowing_rate", "Rate of routine warnings", needs=Needs.KINDS, is_routine=True),
    Metric(
        "error_rate",
        "Error rate",
        producers=Every.PRODUCER,
        counts_failures=True,
        watched=True,
    ),
    _of_remedies(
        "remedy_success_rate", "Remedy success rate", "executed", bad_direction="down", watched=True
    ),
    _of_remedies(
        "remedy_executed_share", "Remedies executed", "executed", bad_direction="down", is_detail=True
    ),
    _of_remedies("remedy_declined_share", "Remedies declined", "declined"),
    _of_remedies("remedy_no_answer_share", "Remedies unanswered", "no_answer"),
    _of_remedies("remedy_refused_share", "Remedies refused", "refused"),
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
        producers=Every.TIMING_PRODUCER,
        adjusted="p95_depth_adjusted_s",
        watched=True,
    ),
    Metric(
        "p95_depth_adjusted_s",
        "p95 check time, like for like",
        Quantity.SECONDS,
        producers=Every.TIMING_PRODUCER,
        needs=Needs.CONVERSATIONS,
    ),
)

# Of the producers that declare theirs.
TRAFFIC = {traffic.producer: traffic for traffic in catalog.declared(ComparedTraffic)}
# By name, in the order of the output.
METRICS = {metric.name: metric for traffic in TRAFFIC.values() for metric in traffic.metrics}
METRICS |= {metric.name: metric for metric in _DECLARED}
# The producer that records each trait.
TRAITS = {trait: traffic.producer for traffic in TRAFFIC.values() for trait in traffic.traits}


def traffic_of(producer: str) -> ComparedTraffic:
    return TRAFFIC.get(producer) or ComparedTraffic(producer=producer)
