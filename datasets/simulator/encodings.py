"""Writes the same records as OTLP/JSON or as protobuf.

For speed, both fill byte templates and remember encoded attributes, and build no message objects.
"""

import struct
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any

import msgspec
from google.protobuf.json_format import ParseDict
from opentelemetry.proto.metrics.v1.metrics_pb2 import Metric

from .records import LOG_SCOPE, RESOURCE, Attribute, Attributes, Log, Span

_SEVERITIES = {"INFO": 9, "WARN": 13}
_CALL_SITE = b"event appa-runtime/src/telemetry.rs:88"
# Where each span is opened: the file under src/, and the line.
_SOURCES = {
    "appa.hook": ("hooks", 143),
    "appa.policy.check": ("api/session", 397),
    "appa.external.call": ("external", 226),
    "appa.remedy": ("api/mod", 871),
    "appa.yell": ("yell/mod", 64),
}
_remembered = lru_cache(maxsize=1 << 14)  # a key always has values of one type, so 1 never meets True


def _code(name: str) -> Attributes:
    file, line = _SOURCES[name]
    return (
        ("code.file.path", f"appa-runtime/src/{file}.rs"),
        ("code.module.name", f"appa_runtime::{file.removesuffix('/mod').replace('/', '::')}"),
        ("code.line.number", line),
        ("thread.id", 5),
        ("thread.name", "tokio-runtime-worker"),
    )


def _on_event(attribute: Attribute) -> Attribute:
    """The tracing bridge writes an unsigned integer on a span event as text."""
    key, value = attribute
    return (key, str(value)) if type(value) is int else attribute


def _event_head(level: str) -> Attributes:
    return (("level", level), ("target", LOG_SCOPE))


class Encoding(ABC):
    suffix: str

    @abstractmethod
    def span(self, span: Span) -> bytes: ...

    @abstractmethod
    def log(self, span: Span, log: Log) -> bytes: ...

    @abstractmethod
    def metric(self, metric: dict[str, Any]) -> bytes:
        """Encode a metric that is given as OTLP/JSON."""

    @abstractmethod
    def request(self, signal: str, records_by_scope: dict[str, list[bytes]]) -> bytes:
        """One export request as it stands in a file, with its newline or its length."""


def json_attribute(attribute: Attribute) -> dict[str, Any]:
    key, value = attribute
    kind = {str: "stringValue", bool: "boolValue", int: "intValue", float: "doubleValue"}[type(value)]
    return {"key": key, "value": {kind: str(value) if kind == "intValue" else value}}


class Json(Encoding):
    suffix = ".jsonl"

    _SPAN = (
        b'{"traceId":"%b","spanId":"%b","parentSpanId":"%b","flags":257,"name":"%b","kind":1,'
        b'"startTimeUnixNano":"%d","endTimeUnixNano":"%d","attributes":[%b,'
        b'{"key":"busy_ns","value":{"intValue":"%d"}},{"key":"idle_ns","value":{"intValue":"%d"}}],'
        b'"events":[%b],"status":{}}'
    )
    _EVENT = b'{"timeUnixNano":"%d","name":"%b","attributes":[%b,%b]}'
    _LOG = (
        b'{"observedTimeUnixNano":"%d","severityNumber":%d,"severityText":"%b","body":{"stringValue":"%b"},'
        b'"attributes":[%b],"flags":1,"traceId":"%b","spanId":"%b","eventName":"%b"}'
    )
    _KEYS = (
        ("traces", (b"resourceSpans", b"scopeSpans", b"spans")),
        ("logs", (b"resourceLogs", b"scopeLogs", b"logRecords")),
        ("metrics", (b"resourceMetrics", b"scopeMetrics", b"metrics")),
    )

    def __init__(self) -> None:
        self._attribute = _remembered(lambda attribute: msgspec.json.encode(json_attribute(attribute)))
        self._on_event = _remembered(lambda attribute: self._attribute(_on_event(attribute)))
        self._code = {name: self._attributes(_code(name)) for name in _SOURCES}
        self._event_heads = {level: self._attributes(_event_head(level)) for level in _SEVERITIES}

    def span(self, span: Span) -> bytes:
        name, trace_id, span_id, parent_id, start, end, busy_ns, attributes, logs = span
        return self._SPAN % (
            trace_id.hex().encode(),
            span_id.hex().encode(),
            parent_id.hex().encode(),
            name.encode(),
            start,
            end,
            b",".join([self._code[name], *map(self._attribute, attributes)]),
            busy_ns,
            end - start - busy_ns,
            b",".join([self._event(log) for log in logs if log.scope == LOG_SCOPE]),
        )

    def log(self, span: Span, log: Log) -> bytes:
        return self._LOG % (
            log.time,
            _SEVERITIES[log.level],
            log.level.encode(),
            log.body.encode(),
            self._attributes(log.attributes),
            span.trace_id.hex().encode(),
            span.span_id.hex().encode(),
            _CALL_SITE,
        )

    def metric(self, metric: dict[str, Any]) -> bytes:
        return msgspec.json.encode(metric)

    def request(self, signal: str, records_by_scope: dict[str, list[bytes]]) -> bytes:
        outer, middle, inner = dict(self._KEYS)[signal]
        scopes = b",".join(
            b'{"scope":{"name":"%b"},"%b":[%b]}' % (scope.encode(), inner, b",".join(records))
            for scope, records in records_by_scope.items()
        )
        resource = self._attributes(RESOURCE)
        return b'{"%b":[{"resource":{"attributes":[%b]},"%b":[%b]}]}\n' % (outer, resource, middle, scopes)

    def _event(self, log: Log) -> bytes:
        attributes = b",".join(map(self._on_event, log.attributes))
        return self._EVENT % (log.time, log.body.encode(), self._event_heads[log.level], attributes)

    def _attributes(self, attributes: Attributes) -> bytes:
        return b",".join(map(self._attribute, attributes))


def _varint(number: int) -> bytes:
    digits = []
    while number > 0x7F:
        digits.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes([*digits, number])


_length = _remembered(_varint)


def _field(number: int, content: bytes) -> bytes:
    """A length-delimited protobuf field."""
    return b"%c%b%b" % (number << 3 | 2, _length(len(content)), content)


def _key_value(attribute: Attribute) -> bytes:
    key, value = attribute
    if isinstance(value, str):
        encoded = _field(1, value.encode())
    elif isinstance(value, float):
        encoded = struct.pack("<Bd", 0x21, value)
    else:
        encoded = (b"\x10" if isinstance(value, bool) else b"\x18") + _varint(value)
    return _field(1, key.encode()) + _field(2, encoded)


def _attributes_in(
    number: int, change: Callable[[Attribute], Attribute] | None = None
) -> Callable[[Iterable[Attribute]], bytes]:
    """An encoder of attributes for the messages that hold them in field `number`."""
    encode = _remembered(
        lambda attribute: _field(number, _key_value(change(attribute) if change else attribute))
    )
    return lambda attributes: b"".join(map(encode, attributes))


class Protobuf(Encoding):
    suffix = ".pb"

    _TIMES = struct.Struct("<2sBQBQ")  # kind INTERNAL, start, end
    _STATUS_AND_FLAGS = b"\x7a\x00\x85\x01" + struct.pack("<I", 257)
    _TIME = struct.Struct("<BQ")
    _LOG_IDS = struct.Struct("<BI2s16s2s8sBQ")  # flags, trace id, span id, observed time

    def __init__(self) -> None:
        self._of_span, self._of_log = _attributes_in(9), _attributes_in(6)
        self._of_event = _attributes_in(3, _on_event)
        self._code = {name: self._of_span(_code(name)) for name in _SOURCES}
        self._event_heads = {level: self._of_event(_event_head(level)) for level in _SEVERITIES}
        self._resource = _field(1, _attributes_in(1)(RESOURCE))

    def span(self, span: Span) -> bytes:
        name, trace_id, span_id, parent_id, start, end, busy_ns, attributes, logs = span
        parts = [
            b"\x0a\x10%b\x12\x08%b" % (trace_id, span_id),
            parent_id and _field(4, parent_id),
            _field(5, name.encode()),
            self._TIMES.pack(b"\x30\x01", 0x39, start, 0x41, end),
            self._code[name],
            self._of_span(attributes),
            self._timing(b"busy_ns", busy_ns),
            self._timing(b"idle_ns", end - start - busy_ns),
            *[self._event(log) for log in logs if log.scope == LOG_SCOPE],
            self._STATUS_AND_FLAGS,
        ]
        return _field(2, b"".join(parts))

    def log(self, span: Span, log: Log) -> bytes:
        ids = self._LOG_IDS.pack(
            0x45, 1, b"\x4a\x10", span.trace_id, b"\x52\x08", span.span_id, 0x59, log.time
        )
        head = self._log_head(log.level, log.body)
        return _field(2, head + self._of_log(log.attributes) + ids + _field(12, _CALL_SITE))

    def metric(self, metric: dict[str, Any]) -> bytes:
        return _field(2, ParseDict(metric, Metric()).SerializeToString())

    def request(self, signal: str, records_by_scope: dict[str, list[bytes]]) -> bytes:
        # The three signals nest in the same way, under the same field numbers.
        scopes = b"".join(
            _field(2, _field(1, _field(1, scope.encode())) + b"".join(records))
            for scope, records in records_by_scope.items()
        )
        request = _field(1, self._resource + scopes)
        return len(request).to_bytes(4, "big") + request

    def _event(self, log: Log) -> bytes:
        head = self._TIME.pack(0x09, log.time) + _field(2, log.body.encode()) + self._event_heads[log.level]
        return _field(11, head + self._of_event(log.attributes))

    @staticmethod
    def _timing(key: bytes, nanoseconds: int) -> bytes:
        """A span's integer attribute whose value never recurs, so is not worth remembering."""
        value = _varint(nanoseconds)
        return b"\x4a%c\x0a%c%b\x12%c\x18%b" % (
            len(key) + len(value) + 5,
            len(key),
            key,
            len(value) + 1,
            value,
        )

    @staticmethod
    @_remembered
    def _log_head(level: str, body: str) -> bytes:
        return (
            b"\x10%c" % _SEVERITIES[level] + _field(3, level.encode()) + _field(5, _field(1, body.encode()))
        )
