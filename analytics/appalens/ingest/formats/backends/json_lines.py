"""Loki entries whose line holds the whole record as JSON, as the Collector's Loki exporter writes them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from appalens.ingest.files import json_text
from appalens.ingest.formats.backends.names import dotted, flattened
from appalens.ingest.formats.backends.values import flat_attributes
from appalens.ingest.records.identity import EVENT_NAME
from appalens.ingest.records.model import Attributes

# The fields of the record itself, as the exporter names them, and as Loki's OTLP endpoint would.
_RECORD_FIELDS = {
    "traceid": "trace_id",
    "spanid": "span_id",
    "severity": "severity_text",
    "instrumentation_scope_name": "scope_name",
    "instrumentation_scope_version": "scope_version",
}
_EXPORTER_LABELS = ("exporter", "level", "job", "instance")  # they repeat what the record says
_ATTRIBUTE_PREFIX, _RESOURCE_PREFIX = "attributes_", "resources_"


@dataclass
class LogEntry:
    body: Any
    labels: dict[str, Any]
    resource: Attributes = field(default_factory=dict)  # what is known to be of the resource


def json_object(line: str | None) -> dict[str, Any]:
    """The object that is the whole of `line`; empty for any other line."""
    if not line or not line.lstrip().startswith("{"):
        return {}
    try:
        parsed: dict[str, Any] = json_text.loads(line)
    except ValueError:
        return {}
    return parsed


def unpacked(line: str | None, parsed: dict[str, Any], labels: Mapping[str, Any]) -> LogEntry:
    """The entry as Loki's OTLP endpoint would have stored it. `parsed` is the line's `json_object`."""
    if _is_record(parsed):
        return _from_line(parsed, labels)
    if any(name.startswith((_ATTRIBUTE_PREFIX + "appa_", _RESOURCE_PREFIX + "service_")) for name in labels):
        return _from_extracted_labels(line, labels)
    return LogEntry(line, dict(labels))


def _is_record(parsed: dict[str, Any]) -> bool:
    if "body" in parsed and isinstance(parsed.get("resources"), dict):
        return True
    groups = (parsed, parsed.get("attributes"))
    return any(isinstance(group, dict) and EVENT_NAME in flat_attributes(group) for group in groups)


def _from_line(parsed: dict[str, Any], labels: Mapping[str, Any]) -> LogEntry:
    """The exporter moves chosen attributes out to labels, so those count. What `| json` added does not."""
    extracted = {flattened(name) for name in flat_attributes(parsed)}
    own = {
        name: value
        for name, value in labels.items()
        if name not in _EXPORTER_LABELS and name.lower().removesuffix("_extracted") not in extracted
    }
    rest = dict(parsed)
    body = rest.pop("body", None)
    attributes = rest.pop("attributes", None) or {}
    resource = rest.pop("resources", None) or rest.pop("resource", None) or {}
    for name, value in flat_attributes(rest).items():
        own[_RECORD_FIELDS.get(flattened(name), name)] = value
    if EVENT_NAME not in attributes and EVENT_NAME in flat_attributes(attributes):
        attributes = flat_attributes(attributes)  # a shipper nested the names at their dots
    return LogEntry(body, own | attributes, dict(resource))


def _from_extracted_labels(line: str | None, labels: Mapping[str, Any]) -> LogEntry:
    """After `| json | line_format`, only the labels hold the record."""
    entry = LogEntry(labels.get("body", line), {})
    for name, value in labels.items():
        if name.startswith(_RESOURCE_PREFIX):
            entry.resource[dotted(name.removeprefix(_RESOURCE_PREFIX))] = value
        elif name not in (*_EXPORTER_LABELS, "body"):
            entry.labels[_RECORD_FIELDS.get(name, name.removeprefix(_ATTRIBUTE_PREFIX))] = value
    return entry
