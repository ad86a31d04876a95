"""The records that every reader produces, whatever format it reads.

Ids are lower-case hex or None, and times are epoch nanoseconds or None. Attribute values may be any
JSON-like Python value: `Rows` turns them into the canonical text that the store keeps.
"""

from __future__ import annotations

import base64
import json
from enum import IntEnum
from typing import Any

from msgspec import Struct

Attributes = dict[str, Any]


class Fidelity(IntEnum):
    """How much of a record a format keeps. Where two copies differ, the higher one is kept."""

    FORGEABLE = 10  # the format escapes nothing, so text from an agent can imitate a record
    PARTIAL = 20  # attributes may be missing
    TEXT = 30  # every attribute, but as text, with resource and record attributes mixed
    ROUNDED = 40  # typed attributes, times rounded
    RELAYED = 44  # OTLP that a back end stored and gave back
    EXACT = 50


class Origin(Struct, kw_only=True):
    """The resource and instrumentation scope that a record came from."""

    resource: Attributes = {}
    scope_name: str | None = None
    scope_version: str | None = None
    scope_attributes: Attributes = {}


class SpanEvent(Struct, kw_only=True):
    time_ns: int | None = None
    name: str | None = None
    attributes: Attributes = {}


class Span(Struct, kw_only=True):
    trace_id: str | None = None
    span_id: str | None = None
    parent_span_id: str | None = None
    name: str | None = None
    kind: int = 0
    start_ns: int | None = None
    end_ns: int | None = None
    status_code: int = 0
    status_message: str | None = None
    attributes: Attributes = {}
    events: list[SpanEvent] = []
    links: list[dict[str, Any]] = []  # each with trace_id, span_id and attributes
    origin: Origin


class Log(Struct, kw_only=True):
    trace_id: str | None = None
    span_id: str | None = None
    time_ns: int | None = None
    observed_ns: int | None = None
    event_name: str | None = None  # the record's own field, not the attribute `appa.event.name`
    severity_number: int = 0
    severity_text: str | None = None
    body: Any = None
    attributes: Attributes = {}
    origin: Origin


class Point(Struct, kw_only=True):
    """One metric data point. Bucket counts are per bucket, as in OTLP, not running totals."""

    name: str
    type: str  # gauge, sum, histogram, exponential_histogram or summary
    unit: str | None = None
    temporality: str | None = None  # delta, cumulative, or None where unknown
    monotonic: bool = False
    start_ns: int | None = None
    time_ns: int | None = None
    flags: int = 0
    value: float | None = None
    count: int | None = None
    sum: float | None = None
    min: float | None = None
    max: float | None = None
    bounds: list[float] = []
    bucket_counts: list[int] = []
    scale: int | None = None
    zero_count: int | None = None
    zero_threshold: float | None = None
    positive_offset: int = 0
    positive_counts: list[int] = []
    negative_offset: int = 0
    negative_counts: list[int] = []
    quantiles: list[float] = []
    quantile_values: list[float] = []
    attributes: Attributes = {}
    origin: Origin


class Document(Struct, kw_only=True):
    """A record that is no span, log or metric point: an AWP manifest, a yell report, an audit verdict."""

    producer: str
    kind: str
    identity: str  # equal for two copies of one record, and for no other two of this producer and kind
    subject: str | None = None  # what it is about: a run id, a report id
    time_ns: int | None = None
    data: Any = None


def text_of(value: Any) -> str | None:
    """The canonical text of an attribute value. 2.0 and 2 are both "2", as some writers confuse them."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float):
        return float_text(value)
    if isinstance(value, int):
        return repr(value)
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    return json.dumps(_plain(value), ensure_ascii=False, sort_keys=True, separators=(",", ":"))


def float_text(value: float) -> str:
    return repr(_whole_if_possible(value))


def _whole_if_possible(value: float) -> float:
    return int(value) if value.is_integer() and abs(value) < 2**63 else value


def _plain(value: Any) -> Any:
    if isinstance(value, float):
        return _whole_if_possible(value)
    if isinstance(value, bytes):
        return text_of(value)
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return value


def id_of(value: str | bytes | None, size: int) -> str | None:
    """A trace id (`size` 16) or span id (8) as hex, from bytes, hex of any case or length, or base64."""
    if not value:
        return None
    if isinstance(value, bytes):
        raw = value
    else:
        try:
            if value.endswith("="):
                raw = base64.b64decode(value.replace("-", "+").replace("_", "/"), validate=True)
            else:
                raw = bytes.fromhex(value.zfill(2 * size))
        except ValueError:
            raise ValueError("a trace or span id is neither hex nor base64") from None
    if len(raw) > size:
        raise ValueError(f"an id has {len(raw)} bytes where {size} are expected")
    return raw.hex().zfill(2 * size) if any(raw) else None
