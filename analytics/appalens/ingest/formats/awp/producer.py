"""AWP as a producer: how its spans and logs are recognised, and which parts of them are content."""

from __future__ import annotations

import re
from typing import Any

from appalens.ingest.formats.awp.structure import Sort, code, failure, name, word
from appalens.ingest.records.model import Attributes, Log, Span, SpanEvent
from appalens.ingest.records.producer import Marks, Producer
from appalens.notes import Note

SCOPE = "awp"  # of the spans, logs and metrics that are read from its own files
# The class of an error and the manager's decision are read from content, and kept in these attributes.
FAILURE, DECISION = "appalens.failure", "appalens.decision"

# The entries of the manager's journal, each with a field that no other has.
_JOURNAL = {
    "plan": "estimated_complexity",
    "dispatch": "reserved_budget",
    "auto_promote": "chosen_role",
    "budget_reserve": "child_reserved",
    "hypothesis": "observed_symptom",
    "strategy_switch": "to_strategy",
    "terminate": None,
}
OTHER_PRODUCERS = ("appa.", "acp.")  # their own rules apply to these attributes
_ERRORS = ("error", "error.message", "error_message", "exception.message", "awp.tool.error")


def _figure(value: Any) -> Any:
    is_figure = re.fullmatch(r"-?\d+(\.\d+)?(e[-+]?\d+)?|true|false", str(value))
    return value if is_figure else None


def _each(sort: Sort, keys: str) -> dict[str, Sort]:
    return dict.fromkeys(keys.split(), sort)


_STRUCTURE = (
    _each(name, "awp.workflow.name awp.workflow.version awp.run.id awp.agent.id awp.agent.role")
    | _each(name, "awp.agent.model awp.tool.name awp.llm.model workflow.name run_id agent_id worker_id")
    | _each(word, f"awp.tool.status error.type exception.type {FAILURE} {DECISION}")
    | _each(_figure, "awp.llm.tokens.input awp.llm.tokens.output awp.budget.depth")
    | _each(_figure, "awp.budget.reserved.tokens awp.budget.reserved.workers")
    | _each(_figure, "attempt duration_s agents_executed iteration")
)
_JOURNAL_STRUCTURE = (
    _each(name, "worker_id")
    | _each(word, "chosen_role from_strategy to_strategy")
    | _each(_figure, "iteration estimated_complexity complexity_score threshold reserved_budget")
    | _each(_figure, "parent_remaining child_reserved depth confidence")
)


def take_content(record: Span | Log) -> dict[str, Any]:
    """Remove the content from a record of this producer and return it by field."""
    if isinstance(record, Log):
        body, record.body = record.body, None
        return {"body": body} | _take(record.attributes, _STRUCTURE)

    sources = [record.attributes, *(event.attributes for event in record.events)]
    errors = [source.get(key) for source in sources for key in _ERRORS] + [record.status_message]
    # Jaeger and Zipkin mark a failed span with error=true, which says nothing of the cause.
    if error := next((text for text in errors if text and text not in ("true", "false")), None):
        record.attributes[FAILURE] = failure(error)
    content = {"status_message": record.status_message} | _take(record.attributes, _STRUCTURE)
    record.status_message = None
    for index, event in enumerate(record.events):
        content |= {f"events.{index}.{key}": value for key, value in _take_from_event(event).items()}
    for index, link in enumerate(record.links):
        content[f"links.{index}.attributes"], link["attributes"] = link.get("attributes") or None, {}
    return content


def _take(attributes: Attributes, structure: dict[str, Sort]) -> dict[str, Any]:
    is_content = [
        key for key, value in attributes.items() if key not in structure or structure[key](value) is None
    ]
    return {key: attributes.pop(key) for key in is_content if not key.startswith(OTHER_PRODUCERS)}


def _take_from_event(event: SpanEvent) -> dict[str, Any]:
    """AWP does not specify a prefix for journal events or their fields, so only a name's last part counts."""
    fields = {key.rpartition(".")[2]: value for key, value in event.attributes.items()}
    names = [re.split(r"[.:/ ]", event.name or "")[-1]]
    names += [fields.get(key) for key in ("type", "decision", "decision_type", "kind", "event")]
    names += [decision for decision, mark in _JOURNAL.items() if mark in fields]
    decision = next((text for text in names if text in _JOURNAL), None)
    content: dict[str, Any] = {}
    if not word(event.name):
        content["name"], event.name = event.name, None
    if decision is None:
        return content | _take(event.attributes, _STRUCTURE)
    event.attributes = fields | {DECISION: decision}
    structure = _JOURNAL_STRUCTURE | {DECISION: word}
    if decision == "terminate" and code(fields.get("reason")) == fields.get("reason"):
        structure["reason"] = code
    return content | _take(event.attributes, structure)


def _has_marked(marks: Marks) -> bool:
    origin, words = marks.origin, (*marks.keys, marks.name)
    if origin.scope_name == SCOPE or any(word.partition(".")[0] == "awp" for word in words):
        return True
    # The other producers may run inside a workflow, and then have its resource.
    if any(word.startswith(OTHER_PRODUCERS) for word in words):
        return False
    names = [*origin.resource, origin.scope_name, origin.resource.get("service.name")]
    return any(re.match(r"awp\b", str(text)) for text in names)


AWP = Producer(
    name="awp",
    label="AWP",
    has_marked=_has_marked,
    take_content=take_content,
    subject_field="run_id",
    times_decisions=False,
    latency_note=Note(
        "AWP does not time its checks, so it has no latency.",
        terminal="`appalens runs` shows how long runs took.",
    ),
)
