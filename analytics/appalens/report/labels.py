"""What columns and metrics are called where people read them, and how long a text may be there."""

METRICS = {
    "stuck_rate": "Stuck conversations",
    "stuck_rate_adjusted": "Stuck conversations at equal task mix and depth",
    "stuck_rate_depth_adjusted": "Stuck conversations at equal depth",
    "denial_rate": "Denial rate",
    "denial_rate_mix_adjusted": "Denial rate at equal tool mix",
    "block_rate": "Block rate",
    "block_rate_mix_adjusted": "Block rate at equal tool mix",
    "narrowing_rate": "Narrowing rate",
    "error_rate": "Error rate",
    "remedy_success_rate": "Remedy success rate",
    "remedy_declined_share": "Remedies declined",
    "remedy_no_answer_share": "Remedies unanswered",
    "remedy_refused_share": "Remedies refused",
    "external_no_answer_rate": "External calls unanswered",
    "store_failure_rate": "Store failure rate",
    "hook_refusal_rate": "Hook refusal rate",
    "p95_s": "p95 check time",
    "p95_depth_adjusted_s": "p95 check time at equal depth",
}

# The metric that allows for a change in the traffic, for each that has one.
ADJUSTED = {
    "stuck_rate": "stuck_rate_depth_adjusted",
    "block_rate": "block_rate_mix_adjusted",
    "denial_rate": "denial_rate_mix_adjusted",
    "p95_s": "p95_depth_adjusted_s",
}

_COLUMNS = {
    "stuck_conversations": "stuck",
    "kind_unknown": "denied, kind unknown",
    "depth_band": "from depth",
    "untrusted_message": "message (untrusted text)",
    "cost_usd": "cost (USD)",
    "policy_id": "policy",
}


def heading(column: str) -> str:
    """A column's name in words. A duration loses its `_s`, as its values carry their unit."""
    return _COLUMNS.get(column) or column.removesuffix("_s").replace("_", " ")


def clipped(text: str, length: int) -> str:
    """`text` within `length` characters. The middle goes, as names tend to differ at their end."""
    if len(text) <= length:
        return text
    tail = length // 4
    return f"{text[: length - tail - 1]}…{text[-tail:]}"
