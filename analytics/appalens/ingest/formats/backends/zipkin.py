"""Zipkin v2 JSON: an array of spans, or the array of such arrays that a search returns."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

from appalens.ingest.files import json_text
from appalens.ingest.formats.backends.tags import tagged_span
from appalens.ingest.formats.backends.values import RowLimit, first_object, micros_ns
from appalens.ingest.formats.readers import DocumentReader, NotTelemetry
from appalens.ingest.records.model import Attributes, Fidelity, Span, SpanEvent

# An event's name and attributes, as the Collector, the Python and Java SDKs, and the Go SDK write them.
_ANNOTATIONS = (
    re.compile(r"([^|]*)\|(\{.*\})\|\d+", re.DOTALL),
    re.compile(r'\{"([^"]*)": ?(\{.*\})\}', re.DOTALL),
    re.compile(r'"([^"]*)": ?(\{.*\})', re.DOTALL),
    re.compile(r"([^{]*): (\{.*\})", re.DOTALL),
)
_SPAN_FIELDS = {"traceId", "id", "parentId", "name", "kind", "timestamp", "duration", "debug", "shared",
                "remoteEndpoint", "annotations", "tags"}  # fmt: skip


class Zipkin(DocumentReader):
    format = "zipkin-v2"
    fidelity = Fidelity.TEXT

    @staticmethod
    def recognises(document: Any, path: Path) -> bool:
        span = first_object(document[0] if _is_search(document) else document)
        if not {"traceId", "id"} <= span.keys():
            return False
        if span.keys() & {"localEndpoint", "binaryAnnotations"}:
            return True
        return span.keys() <= _SPAN_FIELDS and not isinstance(span.get("timestamp"), str)

    def read(self, document: Any) -> None:
        traces = document if _is_search(document) else [document]
        if "binaryAnnotations" in first_object(traces[0]):
            raise NotTelemetry("this is Zipkin's v1 JSON; fetch the traces from /api/v2 instead")
        for trace in traces:
            with self.out.record(trace):
                for span in trace:
                    with self.out.record(span):
                        self.out.span(_span(span))
        RowLimit(10, "traces", "search again with a higher limit").warn_if_reached(self.out, len(traces))


def _is_search(document: Any) -> bool:
    return isinstance(document, list) and bool(document) and isinstance(document[0], list)


def _span(source: dict[str, Any]) -> Span:
    service = (source.get("localEndpoint") or {}).get("serviceName")
    span = tagged_span(
        {"span.kind": source.get("kind")} | (source.get("tags") or {}), {"service.name": service}
    )
    span.trace_id, span.span_id, span.parent_span_id = source["traceId"], source["id"], source.get("parentId")
    span.name, span.start_ns = source.get("name"), micros_ns(source.get("timestamp"))
    if span.start_ns and source.get("duration") is not None:
        span.end_ns = span.start_ns + (micros_ns(source["duration"]) or 0)
    for annotation in source.get("annotations") or ():
        name, attributes = _event(annotation["value"])
        span.events.append(
            SpanEvent(time_ns=micros_ns(annotation.get("timestamp")), name=name, attributes=attributes)
        )
    return span


def _event(text: str) -> tuple[str, Attributes]:
    for layout in _ANNOTATIONS:
        match = layout.fullmatch(text)
        if match and (attributes := json_text.held_in(match[2])) is not None:
            return match[1], attributes
    # Attributes that cannot be read may be content, which must not stay behind in the name.
    name = text.lstrip('{"').partition("{")[0].rstrip('":| ') if "{" in text else text
    return name, {}
