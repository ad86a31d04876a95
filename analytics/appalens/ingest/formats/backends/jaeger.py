"""The JSON of Jaeger's query API and of its UI's download."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from appalens.ingest.formats.backends.tags import tagged_span
from appalens.ingest.formats.backends.values import RowLimit, first_object, micros_ns
from appalens.ingest.formats.readers import DocumentReader, NotTelemetry
from appalens.ingest.records.model import Attributes, Fidelity, Span, SpanEvent, id_of


class Jaeger(DocumentReader):
    format = "jaeger-json"
    fidelity = Fidelity.ROUNDED

    @staticmethod
    def recognises(document: Any, path: Path) -> bool:
        match document:
            case {"data": None | [], "total": _, "errors": _}:
                return True
        trace = first_object(_traces(document))
        has_jaeger_spans = "processes" in trace or "operationName" in first_object(trace.get("spans"))
        return {"traceID", "spans"} <= trace.keys() and has_jaeger_spans

    def read(self, document: Any) -> None:
        traces = _traces(document) or []
        if isinstance(document, dict) and document.get("errors"):
            if not traces:
                raise NotTelemetry(
                    "Jaeger answered with an error and no trace; check the query and save it again"
                )
            self.out.warn("Jaeger reported errors with this result, so traces may be missing")
        for trace in traces:
            with self.out.record(trace):
                for span in trace["spans"]:
                    with self.out.record(span):
                        self.out.span(_span(span, trace.get("processes") or {}))
        RowLimit(20, "traces", "search again with a higher limit").warn_if_reached(self.out, len(traces))


def _traces(document: Any) -> Any:
    return document.get("data", [document]) if isinstance(document, dict) else document


def _span(source: dict[str, Any], processes: dict[Any, Any]) -> Span:
    process = source.get("process") or processes.get(source.get("processID")) or {}
    resource = _tags(process.get("tags")) | {"service.name": process.get("serviceName")}
    span = tagged_span(_tags(source.get("tags")), resource)
    span.trace_id, span.span_id = id_of(source["traceID"], 16), source["spanID"]
    span.name, span.parent_span_id = source.get("operationName"), source.get("parentSpanID")
    span.start_ns = micros_ns(source.get("startTime"))
    if span.start_ns:
        span.end_ns = span.start_ns + (micros_ns(source.get("duration")) or 0)
    for reference in source.get("references") or ():
        trace_id, span_id = id_of(reference["traceID"], 16), id_of(reference["spanID"], 8)
        is_parent = reference.get("refType") == "CHILD_OF" and trace_id == span.trace_id
        if is_parent and id_of(span.parent_span_id, 8) in (None, span_id):
            span.parent_span_id = span_id
        else:
            span.links.append({"trace_id": trace_id, "span_id": span_id, "attributes": {}})
    for log in source.get("logs") or ():
        fields = _tags(log.get("fields"))
        name = fields.pop("event", None)
        span.events.append(SpanEvent(time_ns=micros_ns(log.get("timestamp")), name=name, attributes=fields))
    return span


def _tags(tags: list[dict[str, Any]] | None) -> Attributes:
    """Their `type` is not needed: a number written as text has the same canonical text."""
    return {tag["key"]: tag.get("value") for tag in tags or ()}
