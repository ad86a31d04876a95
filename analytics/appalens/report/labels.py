"""What columns and metrics are called where people read them, and how long a text may be there."""

from appalens.questions import compared
from appalens.questions.question import Question, Unit

METRICS = {name: metric.label for name, metric in compared.METRICS.items() if not metric.is_detail}

# The metric that allows for a change in the traffic, for each that has one.
ADJUSTED = {name: metric.adjusted for name, metric in compared.METRICS.items() if metric.adjusted}

_COLUMNS = {
    "stuck_conversations": "stuck",
    "refused_conversations": "of those, refused",
    "kind_unknown": "denied, kind unknown",
    "depth_band": "from depth",
    "untrusted_message": "message (untrusted text)",
    "cost_usd": "cost (USD)",
    "policy_id": "policy",
}


def heading(column: str, question: Question | None = None) -> str:
    """A column's name in words. A duration loses its `_s`, as its values carry their unit."""
    if column in _COLUMNS:
        return _COLUMNS[column]
    if question is None or question.unit(column) is Unit.SECONDS:
        column = column.removesuffix("_s")
    return column.replace("_", " ")


def clipped(text: str, length: int) -> str:
    """`text` within `length` characters. The middle goes, as names tend to differ at their end."""
    if len(text) <= length:
        return text
    tail = length // 4
    return f"{text[: length - tail - 1]}…{text[-tail:]}"
