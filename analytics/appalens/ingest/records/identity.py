"""What makes two records the same record. These values are stored, so they are part of the store format."""

from __future__ import annotations

import hashlib
import json
from typing import Any

from appalens.ingest.records.model import Log, Origin, Point, Span

EVENT_NAME = "appa.event.name"
CHUNK_INDEX = "appa.report.chunk.index"

# A span holds at most one log of these kinds, so its time, which back ends round, is not needed.
ONE_PER_SPAN = (
    "appa.policy.decision",
    "appa.external.completed",
    "appa.remedy.completed",
    "appa.hook.completed",
    "appa.yell.report",
)


def digest(*parts: Any) -> str:
    """A stable 128-bit hash of JSON-like values, in which the order of keys does not count."""
    text = json.dumps(parts, sort_keys=True, separators=(",", ":"))
    return hashlib.blake2b(text.encode(), digest_size=16).hexdigest()


def origin_id(origin: Origin, format: str) -> int:
    parts = (format, origin.resource, origin.scope_name, origin.scope_version, origin.scope_attributes)
    return int(digest(*parts)[:16], 16)


def appa_log(event: str, chunk_index: str | None, time_ns: int | None) -> str:
    """The part of an APPA log's identity that tells it from the other logs of its span."""
    if event in ONE_PER_SPAN:
        return event
    return f"{event}@{time_ns}" if chunk_index is None else f"{event}#{chunk_index}"


def log_content(log: Log) -> str:
    """The hash of a log with no id. ACP's omits the resource: its files lack the one that its OTLP has."""
    resource = None if (log.event_name or "").startswith("acp.") else log.origin.resource
    time_ns = log.time_ns or log.observed_ns
    return digest(time_ns, log.trace_id, log.span_id, log.event_name, log.body, log.attributes, resource)


def span_content(span: Span) -> str:
    return digest(span.trace_id, span.name, span.start_ns, span.end_ns, span.attributes)


def stream(point: Point) -> str:
    origin = point.origin
    return digest(origin.resource, origin.scope_name, point.name, point.unit, point.type, point.attributes)
