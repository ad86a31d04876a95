"""What a comparison of acp-runtime's sessions has."""

from functools import partial

from appalens.questions.metric import ComparedTraffic, Metric, OverItems, Quantity


def _of_turns(name: str, label: str, unit: Quantity, estimator: OverItems) -> Metric:
    return Metric(name, label, unit, producers=("acp",), estimator=estimator, watched=True)


_turns = partial(OverItems, "compare/turns")
_METRICS = (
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

SESSIONS_OF_TURNS = ComparedTraffic(
    producer="acp",
    conversation="session",
    item="turn",
    counted_by="turn_failure_rate",
    missing="turn or request",
    metrics=_METRICS,
    not_recorded=("error_rate",),
    traits=("agent",),
)
