"""Puts back what Jaeger and Zipkin carry as tags: a span's kind, status, scope and often its resource."""

from __future__ import annotations

from appalens.ingest.formats.backends.names import split_resource, typed
from appalens.ingest.records.model import Attributes, Origin, Span, text_of

SPAN_KINDS = {"internal": 1, "server": 2, "client": 3, "producer": 4, "consumer": 5}
STATUS_CODES = {"ok": 1, "error": 2}
_TRANSPORT = ("internal.span.format", "w3c.tracestate", "otel.dropped_attributes_count",
              "otel.dropped_events_count", "otel.dropped_links_count")  # fmt: skip


def tagged_span(tags: Attributes, resource: Attributes) -> Span:
    """A span with all that its tags tell. The caller adds the ids, name and times."""
    mixed_in, own = split_resource(tags)

    def take(*names: str) -> str | None:
        """Remove all of these tags, and give the first that has a value."""
        values = [text_of(own.pop(name, None)) for name in names]
        return next((value for value in values if value), None)

    # Zipkin's `error` holds the message, which Jaeger moves to `error.message`.
    flag = text_of(own.pop("error", False))
    message = take("otel.status_description")
    if own.get("internal.span.format") == "zipkin":
        message = take("error.message") or message
    code = (take("otel.status_code") or "").lower().removeprefix("status_code_")
    take(*_TRANSPORT)
    status_by_flag = 0 if flag == "false" else STATUS_CODES["error"]
    return Span(
        kind=SPAN_KINDS.get((take("span.kind") or "internal").lower(), 0),
        status_code=STATUS_CODES.get(code, status_by_flag),
        status_message=message or (None if flag in ("true", "false") else flag),
        origin=Origin(
            resource={name: value for name, value in resource.items() if value is not None} | mixed_in,
            scope_name=take("otel.scope.name", "otel.library.name"),
            scope_version=take("otel.scope.version", "otel.library.version"),
        ),
        attributes=typed(own),
    )
