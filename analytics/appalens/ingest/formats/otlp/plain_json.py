"""Decodes OTLP/JSON, as the Collector spells it, into columns. Any other spelling raises `NotPlain`."""

from __future__ import annotations

import json
from collections.abc import Sequence
from operator import attrgetter
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Raw

from appalens.ingest.files import limits
from appalens.ingest.formats.otlp import columns
from appalens.ingest.formats.otlp.columns import Columns, Entries, NotPlain
from appalens.ingest.formats.otlp.documents import origin_of, value_of
from appalens.ingest.records.model import text_of
from appalens.ingest.records.rows import Rows
from appalens.ingest.records.tables import TEXT, U64

_NONE, _EMPTY = Raw(b"[]"), Raw(b"{}")
_ENTRY = b'{"key"'  # inside a JSON string its quotes would be escaped, so it can only open an object


class _Plain(msgspec.Struct, rename="camel", forbid_unknown_fields=True, gc=False):
    """An unknown field may be another spelling of a known one, so it is not ignored here."""


class _Value(_Plain):
    string_value: str | None = None
    int_value: int | None = None
    double_value: float | None = None
    bool_value: bool | None = None
    array_value: Any = None


class _Entry(_Plain):
    key: str
    value: _Value = msgspec.field(default_factory=_Value)


class _Record(_Plain):
    attributes: Raw = _NONE
    dropped_attributes_count: int = 0


class _Event(_Record):
    time_unix_nano: int = 0
    name: str = ""


class _Status(_Plain):
    code: int = 0
    message: str = ""


class _InSpan(_Record):
    trace_id: str = ""
    span_id: str = ""
    flags: int = 0


class _Span(_InSpan):
    parent_span_id: str = ""
    trace_state: str = ""
    name: str = ""
    kind: int = 0
    start_time_unix_nano: int = 0
    end_time_unix_nano: int = 0
    events: tuple[_Event, ...] = ()
    links: tuple[()] = ()
    status: _Status = msgspec.field(default_factory=_Status)
    dropped_events_count: int = 0
    dropped_links_count: int = 0


class _Body(_Plain):
    string_value: str = ""


class _Log(_InSpan):
    time_unix_nano: int = 0
    observed_time_unix_nano: int = 0
    severity_number: int = 0
    severity_text: str = ""
    event_name: str = ""
    body: _Body = msgspec.field(default_factory=_Body)


class _Scoped(_Plain):
    scope: Raw = _EMPTY
    schema_url: str = ""
    spans: list[_Span] = []
    log_records: list[_Log] = []


class _Group(_Plain):
    resource: Raw = _EMPTY
    schema_url: str = ""
    scope_spans: list[_Scoped] = []
    scope_logs: list[_Scoped] = []


class _Request(_Plain):
    resource_spans: list[_Group] = []
    resource_logs: list[_Group] = []


_REQUEST = msgspec.json.Decoder(_Request, strict=False)
_ENCODER = msgspec.json.Encoder()
_ENTRIES = msgspec.json.Decoder(list[_Entry], strict=False)


def decode(signal: str, messages: Sequence[bytes], out: Rows) -> pa.Table:
    """The table of `signal`, spans or logs, for messages that hold nothing else."""
    records: list[Any] = []
    origins, counts = [], []
    resource_bytes = 0  # a resource is decoded once for each of its scopes
    for request in map(_REQUEST.decode, messages):
        if request.resource_logs if signal == "spans" else request.resource_spans:
            raise NotPlain
        for group in request.resource_spans or request.resource_logs:
            for scoped in group.scope_spans if signal == "spans" else group.scope_logs:
                resource_bytes += len(group.resource)
                columns.require_small(resource_bytes)
                origin = origin_of(json.loads(bytes(group.resource)), json.loads(bytes(scoped.scope)))
                found = scoped.spans if signal == "spans" else scoped.log_records
                records += found
                if len(records) > limits.MESSAGE_RECORDS:
                    raise NotPlain
                origins.append(origin)
                counts.append(len(found))
    if max(map(len, messages)) > limits.RECORD_TEXT:
        columns.require_small(max(map(_size, records), default=0))
    built = _spans(records) if signal == "spans" else _logs(records)
    return columns.table(signal, built, origins, counts, out)


def _size(record: _Span | _Log) -> int:
    return len(_ENCODER.encode(record))


def _spans(spans: list[_Span]) -> Columns:
    if any(span.trace_state for span in spans):
        raise NotPlain
    events = [event for span in spans for event in span.events]
    own = _ids(spans) | {
        "parent": columns.span_ids(_unhex([span.parent_span_id or "0" * 16 for span in spans], 16)),
        "name": _column(spans, "name", TEXT),
        "kind": _column(spans, "kind", pa.int32()),
        "start_ns": _column(spans, "start_time_unix_nano", U64),
        "end_ns": _column(spans, "end_time_unix_nano", U64),
        "status_code": _column(spans, "status.code", pa.int32()),
        "status_message": _column(spans, "status.message", TEXT),
    }
    of_events = {"time_ns": _column(events, "time_unix_nano", U64), "name": _column(events, "name", TEXT)}
    return columns.spans(own, _entries(spans), of_events, _entries(events), [len(s.events) for s in spans])


def _logs(logs: list[_Log]) -> Columns:
    own = _ids(logs) | {
        "time_ns": _column(logs, "time_unix_nano", U64),
        "observed_ns": _column(logs, "observed_time_unix_nano", U64),
        "event_name": _column(logs, "event_name", TEXT),
        "severity_number": _column(logs, "severity_number", pa.int32()),
        "severity_text": _column(logs, "severity_text", TEXT),
        "body": _column(logs, "body.string_value", TEXT),
    }
    return columns.logs(own, _entries(logs))


def _column(records: Sequence[Any], field: str, type: pa.DataType) -> pa.Array:
    values = map(attrgetter(field), records)
    if type == U64:  # NumPy converts these twice as fast
        return pa.array(np.fromiter(values, np.uint64, len(records)))
    return pa.array(list(values), type)


def _ids(records: Sequence[_InSpan]) -> Columns:
    return {
        "trace": columns.trace_ids(_unhex([record.trace_id for record in records], 32)),
        "span": columns.span_ids(_unhex([record.span_id for record in records], 16)),
    }


def _unhex(ids: list[str], digits: int) -> bytes:
    data = bytes.fromhex("".join(ids))
    if set(map(len, ids)) - {digits} or 2 * len(data) != digits * len(ids):
        raise NotPlain
    return data


def _entries(records: Sequence[_Record]) -> Entries:
    """Cut each attribute list, still as text, where its entries open, and decode the distinct pieces."""
    lists = [record.attributes for record in records]
    offsets = np.concatenate([[0], np.cumsum(np.fromiter(map(len, lists), np.int64, len(lists)))])
    buffers = [None, pa.py_buffer(offsets.astype(np.int32)), pa.py_buffer(b"".join(lists))]
    pieces = pc.split_pattern(pa.Array.from_buffers(pa.binary(), len(lists), buffers), _ENTRY)
    encoded, starts = pieces.flatten().dictionary_encode(), pieces.offsets.to_numpy()
    distinct, codes = pc.ascii_rtrim(encoded.dictionary.cast(TEXT), " \t\r\n,]"), encoded.indices.to_numpy()

    # What stands before a list's first entry must be its bracket, and nothing else may be.
    is_bracket = pc.equal(distinct, "[").to_numpy(zero_copy_only=False)
    opens = is_bracket[codes]
    if not np.array_equal(np.flatnonzero(opens), starts[:-1]):
        raise NotPlain
    texts = distinct.filter(~is_bracket).cast(pa.binary())
    joined = pc.binary_join(pa.ListArray.from_arrays([0, len(texts)], texts), b"," + _ENTRY)[0].as_py()
    entries = _ENTRIES.decode(b"[" + _ENTRY + joined + b"]") if joined else []
    if len(entries) != len(texts):
        raise NotPlain
    return Entries(
        counts=np.diff(starts) - 1,
        codes=(np.cumsum(~is_bracket) - 1)[codes[~opens]],
        keys=_column(entries, "key", TEXT),
        texts=pa.array([_text(entry.value) for entry in entries], TEXT),
    )


def _text(value: _Value) -> str | None:
    if value.string_value is not None:
        return value.string_value
    if value.int_value is not None:
        return str(value.int_value)
    if value.array_value is not None:
        return text_of(value_of({"arrayValue": value.array_value}))
    return text_of(value.bool_value if value.double_value is None else value.double_value)
