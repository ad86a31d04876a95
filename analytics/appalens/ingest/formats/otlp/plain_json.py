"""Decodes OTLP/JSON, as the Collector spells it, into columns. Any other spelling raises `NotPlain`.

The records are never parsed one by one. `json_shapes.py` takes their values out, each distinct shape is
parsed into the classes below, and its placeholders say which values make up a column.
"""

from __future__ import annotations

import binascii
import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from operator import attrgetter
from typing import Annotated, Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Raw
from numpy.typing import NDArray

from appalens.ingest.files import limits
from appalens.ingest.formats.otlp import columns, json_shapes
from appalens.ingest.formats.otlp.columns import ABSENT, Columns, Entries, NotPlain
from appalens.ingest.formats.otlp.documents import origin_of, value_of
from appalens.ingest.records.model import Origin, float_text, text_of
from appalens.ingest.records.rows import Rows
from appalens.ingest.records.tables import TEXT, U64

_EMPTY = Raw(b"{}")
# Most durations. `float_text` gives such a text back: a double keeps 15 digits, and there is no exponent.
_CANONICAL_DOUBLE = r"^(0\.0{0,3}([1-9]\d{0,13})?|[1-9]\d{0,4}\.\d{0,9})[1-9]$"

# Placeholders. A number may be written in quotes, but a text is never written without.
_Text = Annotated[str, msgspec.Meta(pattern=f"^{json_shapes.STRING}")] | None
_Number = str | None


class _Plain(msgspec.Struct, rename="camel", forbid_unknown_fields=True, gc=False):
    """An unknown field may be another spelling of a known one, so it is not ignored here."""


class _Scalar(_Plain):
    string_value: _Text = None
    int_value: _Number = None
    double_value: _Number = None
    bool_value: bool | None = None

    def __post_init__(self) -> None:
        if sum(held is not None for held in msgspec.structs.astuple(self)) > 1:
            raise ValueError("a value has two types")


class _Array(_Plain):
    values: tuple[_Scalar, ...] = ()


class _Value(_Scalar):
    array_value: _Array | None = None

    @property
    def placeholder(self) -> str | None:
        return self.string_value or self.int_value or self.double_value


class _Entry(_Plain):
    key: str
    value: _Value = msgspec.field(default_factory=_Value)


class _Record(_Plain):
    attributes: tuple[_Entry, ...] = ()
    dropped_attributes_count: _Number = None


class _Event(_Record):
    time_unix_nano: _Number = None
    name: _Text = None


class _Status(_Plain):
    code: _Number = None
    message: _Text = None


class _InSpan(_Record):
    trace_id: _Text = None
    span_id: _Text = None
    flags: _Number = None


class _Span(_InSpan):
    parent_span_id: _Text = None
    trace_state: _Text = None
    name: _Text = None
    kind: _Number = None
    start_time_unix_nano: _Number = None
    end_time_unix_nano: _Number = None
    events: tuple[_Event, ...] = ()
    links: tuple[()] = ()
    status: _Status = msgspec.field(default_factory=_Status)
    dropped_events_count: _Number = None
    dropped_links_count: _Number = None


class _Body(_Plain):
    string_value: _Text = None


class _Log(_InSpan):
    time_unix_nano: _Number = None
    observed_time_unix_nano: _Number = None
    severity_number: _Number = None
    severity_text: _Text = None
    event_name: _Text = None
    body: _Body = msgspec.field(default_factory=_Body)


class _Scoped(_Plain):
    scope: Raw = _EMPTY
    schema_url: str = ""
    spans: list[Raw] = []
    log_records: list[Raw] = []


class _Group(_Plain):
    resource: Raw = _EMPTY
    schema_url: str = ""
    scope_spans: list[_Scoped] = []
    scope_logs: list[_Scoped] = []


class _Request(_Plain):
    resource_spans: list[_Group] = []
    resource_logs: list[_Group] = []


_REQUEST = msgspec.json.Decoder(_Request)
_SHAPE: dict[str, msgspec.json.Decoder[Any]] = {
    "spans": msgspec.json.Decoder(_Span),
    "logs": msgspec.json.Decoder(_Log),
}


@dataclass(frozen=True)
class _Objects:
    """Many spans, logs, events or attributes."""

    shapes: Sequence[Any]  # the distinct ones, parsed
    shape: NDArray[Any]  # each object's index in `shapes`
    values: pa.Array
    first_value: NDArray[Any]  # in `values`, of the span or log that each object is part of

    def inside(self, field: str) -> tuple[_Objects, NDArray[Any]]:
        """The objects that these hold in a list, and how many each holds."""
        lists = list(map(attrgetter(field), self.shapes))
        lengths = np.array([len(inner) for inner in lists], np.int64)
        counts = lengths.take(self.shape)
        first_of_shape, first_of_object = np.cumsum(lengths) - lengths, np.cumsum(counts) - counts
        shape = np.repeat(first_of_shape[self.shape] - first_of_object, counts) + np.arange(counts.sum())
        shapes = [item for inner in lists for item in inner]
        return _Objects(shapes, shape, self.values, np.repeat(self.first_value, counts)), counts

    def places(self, field: str) -> NDArray[Any]:
        """For each object, the index in `values` of what the field holds, or ABSENT."""
        placeholders = map(attrgetter(field), self.shapes)
        numbers = np.array([int(held[1:]) if held else ABSENT for held in placeholders], np.int32)
        found = numbers.take(self.shape)
        return np.where(found == ABSENT, ABSENT, self.first_value + found)

    def texts(self, field: str) -> pa.Array:
        return columns.taken(self.values, self.places(field))

    def integers(self, field: str, type: pa.DataType) -> pa.Array:
        texts = self.texts(field)
        if pc.ascii_is_decimal(texts).false_count:
            raise NotPlain
        return texts.cast(type).fill_null(0)


def decode(signal: str, messages: Sequence[bytes], out: Rows) -> pa.Table:
    """The table of `signal`, spans or logs, for messages that hold nothing else."""
    records: list[Raw] = []
    origins, counts = [], []
    resource_bytes = 0  # a resource is decoded once for each of its scopes
    for request in map(_REQUEST.decode, messages):
        if request.resource_logs if signal == "spans" else request.resource_spans:
            raise NotPlain
        for group in request.resource_spans or request.resource_logs:
            for scoped in group.scope_spans if signal == "spans" else group.scope_logs:
                resource_bytes += len(group.resource)
                columns.require_small(resource_bytes)
                found = scoped.spans if signal == "spans" else scoped.log_records
                records += found
                if len(records) > limits.MESSAGE_RECORDS:
                    raise NotPlain
                origins.append(_origin(bytes(group.resource), bytes(scoped.scope)))
                counts.append(len(found))
    if not records:
        raise NotPlain
    shaped = json_shapes.take_apart(records)
    shapes = [_SHAPE[signal].decode(shape) for shape in shaped.shapes]
    objects = _Objects(shapes, shaped.shape, shaped.values, shaped.first_value)
    built = _spans(objects) if signal == "spans" else _logs(objects)
    return columns.table(signal, built, origins, counts, out)


@lru_cache(maxsize=16)
def _origin(resource: bytes, scope: bytes) -> Origin:
    return origin_of(json.loads(resource), json.loads(scope))


def _spans(spans: _Objects) -> Columns:
    if pc.not_equal(spans.texts("trace_state"), "").true_count:
        raise NotPlain
    parents = spans.texts("parent_span_id").fill_null("")
    own = _ids(spans) | {
        "parent": columns.span_ids(_unhex(pc.if_else(pc.equal(parents, ""), "0" * 16, parents), 16)),
        "name": spans.texts("name"),
        "kind": spans.integers("kind", pa.int32()),
        "start_ns": spans.integers("start_time_unix_nano", U64),
        "end_ns": spans.integers("end_time_unix_nano", U64),
        "status_code": spans.integers("status.code", pa.int32()),
        "status_message": spans.texts("status.message"),
    }
    events, counts = spans.inside("events")
    of_events = {"time_ns": events.integers("time_unix_nano", U64), "name": events.texts("name")}
    return columns.spans(own, _entries(spans), of_events, _entries(events), counts)


def _logs(logs: _Objects) -> Columns:
    own = _ids(logs) | {
        "time_ns": logs.integers("time_unix_nano", U64),
        "observed_ns": logs.integers("observed_time_unix_nano", U64),
        "event_name": logs.texts("event_name"),
        "severity_number": logs.integers("severity_number", pa.int32()),
        "severity_text": logs.texts("severity_text"),
        "body": logs.texts("body.string_value"),
    }
    return columns.logs(own, _entries(logs))


def _ids(records: _Objects) -> Columns:
    return {
        "trace": columns.trace_ids(_unhex(records.texts("trace_id"), 32)),
        "span": columns.span_ids(_unhex(records.texts("span_id"), 16)),
    }


def _unhex(ids: pa.Array, digits: int) -> bytes:
    if ids.null_count:
        raise NotPlain
    return binascii.unhexlify(columns.joined(ids.cast(pa.binary()), digits))


def _entries(records: _Objects) -> Entries:
    entries, counts = records.inside("attributes")
    keys = pa.array([entry.key for entry in entries.shapes], TEXT).dictionary_encode()
    codes, texts = entries.places("value.placeholder"), [entries.values]

    def holding(kind: str) -> NDArray[Any]:
        """Which entries have a value of this kind."""
        in_shapes = [getattr(entry.value, kind) is not None for entry in entries.shapes]
        return np.flatnonzero(np.array(in_shapes, bool).take(entries.shape))

    def add(new: Sequence[str | None]) -> NDArray[Any]:
        """Put texts that are not among the values after them, and give their codes."""
        first = sum(map(len, texts))
        texts.append(pa.array(new, TEXT))
        return np.arange(first, first + len(new))

    _require_canonical(entries.values.take(codes[holding("int_value")]))

    doubles = holding("double_value")
    written = entries.values.take(codes[doubles])
    is_odd = pc.invert(pc.match_substring_regex(written, _CANONICAL_DOUBLE))
    respelt = [float_text(float(text)) for text in written.filter(is_odd).to_pylist()]
    codes[doubles[is_odd.to_numpy(zero_copy_only=False)]] = add(respelt)

    arrays = holding("array_value")
    held = zip([entries.shapes[at] for at in entries.shape[arrays]], entries.first_value[arrays], strict=True)
    codes[arrays] = add([_array_text(entry.value.array_value, entries.values[at:]) for entry, at in held])

    in_shape = np.flatnonzero(codes == ABSENT)  # true, false or nothing
    of_shapes = add([text_of(entry.value.bool_value) for entry in entries.shapes])
    codes[in_shape] = of_shapes[entries.shape[in_shape]]
    return Entries(
        counts, keys.dictionary, keys.indices.to_numpy().take(entries.shape), pa.concat_arrays(texts), codes
    )


def _require_canonical(integers: pa.Array) -> None:
    """An integer stays as it is written, so that must be the one way in which `text_of` writes it."""
    if not integers.equals(integers.cast(pa.int64()).cast(TEXT)):
        raise NotPlain


def _array_text(array: _Array, values: pa.Array) -> str | None:
    """`values` begin with the first of the array's record."""

    def filled(held: str | bool | None) -> Any:
        return values[int(held[1:])].as_py() if isinstance(held, str) else held

    items = [
        {kind: filled(held) for kind, held in msgspec.structs.asdict(item).items()} for item in array.values
    ]
    return text_of([value_of(item) for item in items])
