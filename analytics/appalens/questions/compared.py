"""The metrics that a comparison has: APPA's, those of any producer, and those that a producer declares."""

from __future__ import annotations

from appalens.questions import catalog
from appalens.questions.metric import ComparedTraffic, Every, Metric, Needs, Quantity, Share


def _remedies(outcome: str) -> Share:
    return Share(outcome, "attempts", "remedy attempts")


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
