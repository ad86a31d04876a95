"""What columns, codes and metrics are called on pages and charts, and how long a text may be there."""

import re

from appalens.questions import compared

METRICS = {name: metric.label for name, metric in compared.METRICS.items() if not metric.is_detail}

_COLUMNS = {
    "stuck_conversations": "stuck",
    "refused_conversations": "of those, refused",
    "kind_unknown": "denied, kind unknown",
    "depth_band": "from check number",
    "untrusted_message": "message (untrusted text)",
    "cost_usd": "cost (USD)",
    "policy_id": "policy",
    "source": "read earlier",
    "source_call": "kind of read",
    "source_calls": "read earlier",
    "source_time": "read at",
    "sink": "called later",
    "sink_call": "kind of call",
    "sink_calls": "called later",
    "sink_time": "called at",
    "label": "data",
    "gap": "reason",
    "narrowing": "routine warnings",
    "spawn": "subagent starts",
    "p50_s": "median",
    "own_p50_s": "median without externals",
    "own_p95_s": "p95 without externals",
    "wait_p50_s": "median wait",
    "cost_per_turn_usd": "cost per turn (USD)",
}

# OpenAPPA's codes for why it did not allow a call.
REASONS = {
    "trust_floor": "needs trusted data",
    "includes": "data is too private",
    "cap": "needs a smaller audience",
    "prior": "needs an earlier step",
    "no_prior": "forbidden after an earlier step",
    "attention": "needs approval",
    "narrowing": "routine warning",
    "spawn": "start of a subagent",
    "undeclared_tool": "no rule for the tool",
    "selector_miss": "no rule for these arguments",
}
COLUMNS_WITH_REASONS = frozenset({"gap", "gaps", "recent_denials"})
_REASON = re.compile(rf"(?:^|(?<=[:,;] )|(?<= \())({'|'.join(REASONS)})(?=$|[,;)])")


def reasons_in_words(text: str) -> str:
    """`text` is a code, a list of codes, or a phrase such as "mcp/mail/send (blocked: includes)"."""
    return _REASON.sub(lambda found: REASONS[found[1]], text)


def heading(column: str) -> str:
    """A column's name in words. A duration loses its `_s`, as its values carry their unit."""
    if column in _COLUMNS:
        return _COLUMNS[column]
    return column.removesuffix("_s").replace("_", " ").strip()


def clipped(text: str, length: int) -> str:
    """`text` within `length` characters. The middle goes, as names tend to differ at their end."""
    if len(text) <= length:
        return text
    tail = length // 4
    return f"{text[: length - tail - 1]}…{text[-tail:]}"
