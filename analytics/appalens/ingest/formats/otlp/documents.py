"""Reads OTLP in any spelling that files contain, one record at a time."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

from appalens.ingest.files import limits
from appalens.ingest.formats.readers import DocumentReader, OverLimit
from appalens.ingest.records.model import Attributes, Fidelity, Log, Origin, Point, Span, SpanEvent, id_of
from appalens.ingest.records.rows import Rows

Json = dict[str, Any]

TRACE_STATE = "w3c.tracestate"  # the attribute that keeps a span's trace state, as in Jaeger
TEMPO_TEXT_BYTES = 2048  # where Tempo cuts an attribute's value, by default

_GROUPS = {"resourceSpans": "Spans", "batches": "Spans", "resourceLogs": "Logs", "resourceMetrics": "Metrics"}
_WRAPPERS = {"trace": "tempo-v2", "result": "jaeger-api-v3"}
_METRIC_TYPES = {
    "gauge": "gauge",
    "sum": "sum",
    "histogram": "histogram",
    "exponentialHistogram": "exponential_histogram",
    "summary": "summary",
}
_ENUMS = {
    "SPAN_KIND_": ["UNSPECIFIED", "INTERNAL", "SERVER", "CLIENT", "PRODUCER", "CONSUMER"],
    "STATUS_CODE_": ["UNSET", "OK", "ERROR"],
    "AGGREGATION_TEMPORALITY_": ["UNSPECIFIED", "DELTA", "CUMULATIVE"],
    "SEVERITY_NUMBER_": ["UNSPECIFIED"]
    + [
        level + n
        for level in ("TRACE", "DEBUG", "INFO", "WARN", "ERROR", "FATAL")
        for n in ("", "2", "3", "4")
    ],
}


class OtlpJson(DocumentReader):
    """OTLP/JSON, also inside the wrappers of Tempo, Grafana's trace download and Jaeger's API v3."""

    format = "otlp-json"

    @staticmethod
    def recognises(document: Any, path: Path) -> bool:
        if not isinstance(document, dict):
            return False
        request = _unwrapped(document)[0]
        groups = [request[key] for key in _GROUPS if key in request]
        if not groups or not all(isinstance(group, list | None) for group in groups):
            return False
        return all(map(_has_spans, request.get("batches") or ()))

    def read(self, document: Any) -> None:
        request, self.out.format = _unwrapped(document)
        if self.out.format != self.format:  # a back end stored it first, and may have rounded times
            keeps_times = self.out.format.startswith("tempo") and not _is_grafanas(request)
            self.out.fidelity = Fidelity.RELAYED if keeps_times else Fidelity.ROUNDED
        if document.get("status") == "PARTIAL":
            self.out.warn("Tempo cut this trace short; raise its max_bytes_per_trace and export again")
        if self.out.format.startswith("tempo") and _has_cut_text(request):
            self.out.warn(
                f"Tempo seems to have cut some values at {TEMPO_TEXT_BYTES:,} bytes; load the logs too, "
                "which have a report's whole message, or raise its max_attribute_bytes"
            )
        read_request(request, self.out)


def _has_cut_text(value: Any) -> bool:
    """Whether a text is as long as Tempo allows, give or take a character that was cut in two."""
    if isinstance(value, str):
        return len(value) >= TEMPO_TEXT_BYTES // 4 and abs(len(value.encode()) - TEMPO_TEXT_BYTES) <= 3
    if isinstance(value, dict):
        return any(map(_has_cut_text, value.values()))
    return isinstance(value, list) and any(map(_has_cut_text, value))


def _is_grafanas(request: Json) -> bool:
    """Grafana's download has Tempo's shape, but its times went through floating point and are numbers."""
    match request.get("batches"):
        case [
            {"instrumentationLibrarySpans": [{"spans": [{"startTimeUnixNano": int() | float()}, *_]}, *_]},
            *_,
        ]:
            return True
    return False


def _has_spans(batch: Any) -> bool:
    return isinstance(batch, dict) and any(
        key == "resource" or key.lower().endswith("spans") for key in batch
    )


def _unwrapped(document: Json) -> tuple[Json, str]:
    """The request and its format. Beside a request's own fields, any other is unknown and ignored."""
    request = _object(document)
    if own := {key: request[key] for key in _GROUPS if key.startswith("resource") and key in request}:
        return own, OtlpJson.format
    for key, format in _WRAPPERS.items():
        if isinstance(document.get(key), dict):
            return _object(document[key]), format
    return request, "tempo-v1" if "batches" in document else OtlpJson.format


def read_request(request: Json, out: Rows, *, is_piece: bool = False) -> None:
    """`is_piece` says that the request is one of several that a resource group was cut into."""
    out.tally.formats.add(out.format)
    before = out.tally.handled
    for key, signal in _GROUPS.items():
        for group in _list(request.get(key)):
            if not is_piece:
                out.new_request()
            before_group = out.tally.handled
            with out.record(group):
                _read_group(_object(group), signal, out)
                if out.tally.handled == before_group:
                    out.passed_over(str(group))
            if out.tally.handled - before > limits.MESSAGE_RECORDS:
                raise OverLimit(limits.TOO_MANY_RECORDS)


def _read_group(group: Json, signal: str, out: Rows) -> None:
    for scoped in _objects(group.get(f"scope{signal}") or group.get(f"instrumentationLibrary{signal}")):
        origin = origin_of(group.get("resource"), scoped.get("scope") or scoped.get("instrumentationLibrary"))
        records = _list(scoped.get("logRecords") or scoped.get(signal.lower()))
        if len(records) > limits.MESSAGE_RECORDS:
            raise ValueError(limits.TOO_MANY_RECORDS)
        for record in records:
            with out.record(record):
                if not isinstance(record, dict):
                    raise ValueError("a record is not a JSON object")
                if signal == "Spans":
                    out.span(_span(_object(record), origin))
                elif signal == "Logs":
                    out.log(_log(_object(record), origin))
                else:
                    _read_metric(_object(record), origin, out)


def origin_of(resource: Json | None, scope: Json | None) -> Origin:
    scope = _object(scope)
    return Origin(
        resource=_attributes(_object(resource)),
        scope_name=scope.get("name"),
        scope_version=scope.get("version"),
        scope_attributes=_attributes(scope),
    )


def _span(span: Json, origin: Origin) -> Span:
    status = _object(span.get("status"))
    if len(_list(span.get("events"))) + len(_list(span.get("links"))) > limits.SPAN_EVENTS:
        raise ValueError(f"a span has more events and links than the limit of {limits.SPAN_EVENTS:,}")
    attributes = _attributes(span)
    if span.get("traceState"):
        attributes[TRACE_STATE] = span["traceState"]
    return Span(
        trace_id=span.get("traceId"),
        span_id=span.get("spanId"),
        parent_span_id=span.get("parentSpanId"),
        name=span.get("name"),
        kind=_enum(span.get("kind"), "SPAN_KIND_"),
        start_ns=_integer(span.get("startTimeUnixNano")),
        end_ns=_integer(span.get("endTimeUnixNano")),
        status_code=_enum(status.get("code"), "STATUS_CODE_"),
        status_message=status.get("message"),
        attributes=attributes,
        events=[
            SpanEvent(time_ns=_integer(e.get("timeUnixNano")), name=e.get("name"), attributes=_attributes(e))
            for e in _objects(span.get("events"))
        ],
        links=[
            {
                "trace_id": id_of(link.get("traceId"), 16),
                "span_id": id_of(link.get("spanId"), 8),
                "attributes": _attributes(link),
            }
            for link in _objects(span.get("links"))
        ],
        origin=origin,
    )


def _log(log: Json, origin: Origin) -> Log:
    return Log(
        trace_id=log.get("traceId"),
        span_id=log.get("spanId"),
        time_ns=_integer(log.get("timeUnixNano")) or None,
        observed_ns=_integer(log.get("observedTimeUnixNano")) or None,
        event_name=log.get("eventName"),
        severity_number=_enum(log.get("severityNumber"), "SEVERITY_NUMBER_"),
        severity_text=log.get("severityText"),
        body=value_of(log.get("body")),
        attributes=_attributes(log),
        origin=origin,
    )


def _read_metric(metric: Json, origin: Origin, out: Rows) -> None:
    for key, type in _METRIC_TYPES.items():
        data = _object(metric.get(key))
        temporality = _enum(data.get("aggregationTemporality"), "AGGREGATION_TEMPORALITY_")
        for raw in _list(data.get("dataPoints")):
            with out.record(raw):
                point = Point(
                    name=metric["name"],
                    type=type,
                    unit=metric.get("unit"),
                    temporality={1: "delta", 2: "cumulative"}.get(temporality),
                    monotonic=data.get("isMonotonic") in (True, "true"),
                    origin=origin,
                )
                out.point(_filled(point, _object(raw)))


def _filled(point: Point, raw: Json) -> Point:
    point.start_ns, point.time_ns = _integer(raw.get("startTimeUnixNano")), _integer(raw.get("timeUnixNano"))
    point.flags, point.attributes = _integer(raw.get("flags")), _attributes(raw)
    if point.type in ("gauge", "sum"):
        point.value = _double(raw.get("asDouble") if raw.get("asInt") is None else raw["asInt"])
        return point
    point.count = _integer(raw.get("count"))
    point.sum, point.min, point.max = (_double(raw.get(key)) for key in ("sum", "min", "max"))
    if point.type == "histogram":
        point.bounds = [float(bound) for bound in _list(raw.get("explicitBounds"))]
        point.bucket_counts = [_integer(count) for count in _list(raw.get("bucketCounts"))]
    elif point.type == "summary":
        quantiles = list(_objects(raw.get("quantileValues")))
        point.sum = point.sum or 0.0
        point.quantiles = [float(quantile.get("quantile") or 0) for quantile in quantiles]
        point.quantile_values = [float(quantile.get("value") or 0) for quantile in quantiles]
    else:
        positive, negative = _object(raw.get("positive")), _object(raw.get("negative"))
        point.scale, point.zero_count = _integer(raw.get("scale")), _integer(raw.get("zeroCount"))
        point.zero_threshold = float(raw.get("zeroThreshold") or 0)
        point.positive_offset = _integer(positive.get("offset"))
        point.positive_counts = [_integer(count) for count in _list(positive.get("bucketCounts"))]
        point.negative_offset = _integer(negative.get("offset"))
        point.negative_counts = [_integer(count) for count in _list(negative.get("bucketCounts"))]
    return point


def _attributes(holder: Json, key: str = "attributes", depth: int = 0) -> Attributes:
    """Where a key occurs more than once, the last value counts."""
    return {item.get("key") or "": value_of(item.get("value"), depth) for item in _list(holder.get(key))}


def value_of(value: Json | None, depth: int = 0) -> Any:
    """The Python value of an OTLP AnyValue."""
    if depth > limits.VALUE_DEPTH:
        raise ValueError(f"a value is nested deeper than the limit of {limits.VALUE_DEPTH} levels")
    if value is None:
        return None
    for key, held in value.items():
        if held is None:
            continue
        match _camel(key):
            case "stringValue" | "bytesValue" | "boolValue":
                return held
            case "intValue":
                return _integer(held)
            case "doubleValue":
                return float(held)
            case "arrayValue":
                return [value_of(item, depth + 1) for item in _list(held.get("values"))]
            case "kvlistValue":
                return _attributes(held, "values", depth + 1)
    return None


@lru_cache(maxsize=1024)
def _camel(key: str) -> str:
    return re.sub(r"_([a-z])", lambda match: match[1].upper(), key)


def _object(value: Json | None) -> Json:
    if value is None:
        return {}
    return {_camel(key): item for key, item in value.items()} if "_" in "".join(value.keys()) else value


def _list(value: Any) -> list[Any]:
    if not isinstance(value, list | None):
        raise TypeError
    return value or []


def _objects(value: Any) -> Iterator[Json]:
    return map(_object, _list(value))


def _integer(value: Any) -> int:
    if isinstance(value, str) and not value.lstrip("-").isdigit():
        value = float(value or 0)
    if isinstance(value, float) and not value.is_integer():
        raise TypeError
    return 0 if value is None else int(value)


def _double(value: Any) -> float | None:
    return None if value is None else float(value)


def _enum(value: Any, prefix: str) -> int:
    if not isinstance(value, str) or value.isdigit():
        return _integer(value)
    name = value.upper().removeprefix(prefix)
    return _ENUMS[prefix].index(name) if name in _ENUMS[prefix] else 0
