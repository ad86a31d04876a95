"""Decodes OTLP protobuf into columns. Records with links or nested values raise `NotPlain`."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any

import ptars
import pyarrow as pa
import pyarrow.compute as pc
from google.protobuf import descriptor_pb2, descriptor_pool
from google.protobuf.descriptor import Descriptor
from google.protobuf.json_format import MessageToDict
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, InstrumentationScope, KeyValue
from opentelemetry.proto.logs.v1.logs_pb2 import LogsData
from opentelemetry.proto.resource.v1.resource_pb2 import Resource
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

from appalens.ingest.formats.otlp import columns
from appalens.ingest.formats.otlp.columns import Columns, Entries, NotPlain
from appalens.ingest.formats.otlp.documents import origin_of
from appalens.ingest.records.model import Origin, float_text
from appalens.ingest.records.rows import Rows
from appalens.ingest.records.tables import TEXT

_OFFICIAL: dict[str, Any] = {  # the descriptors' class depends on protobuf's back end
    "spans": TracesData.DESCRIPTOR,
    "logs": LogsData.DESCRIPTOR,
    "entry": KeyValue.DESCRIPTOR,
    "value": AnyValue.DESCRIPTOR,
}
# These mostly repeat, so they are left as bytes and each distinct one is decoded once, or they are not plain.
_LEFT_AS_BYTES = ("attributes", "body", "resource", "scope", "links", "array_value", "kvlist_value")
_NOT_STORED = re.compile(r"dropped_.*|flags|schema_url|.*_strindex")

_Field = descriptor_pb2.FieldDescriptorProto


def _add_cut_down(official: Descriptor, file: descriptor_pb2.FileDescriptorProto) -> None:
    """Add to `file` the stored fields of an official message, and of the messages inside it."""
    if any(message.name == official.name for message in file.message_type):
        return
    message = file.message_type.add(name=official.name)
    whole = descriptor_pb2.DescriptorProto()
    official.CopyToProto(whole)
    message.oneof_decl.extend(whole.oneof_decl)
    message.field.extend(field for field in whole.field if not _NOT_STORED.fullmatch(field.name))
    for field in message.field:
        field.ClearField("type_name")
        if field.name in _LEFT_AS_BYTES:
            field.type = _Field.TYPE_BYTES
        elif field.type == _Field.TYPE_ENUM:
            field.type = _Field.TYPE_INT32
        elif inner := official.fields_by_name[field.name].message_type:
            field.type_name = f".{file.package}.{inner.name}"
            _add_cut_down(inner, file)


@cache
def _handlers() -> dict[str, Any]:
    file = descriptor_pb2.FileDescriptorProto(name="plain.proto", package="plain", syntax="proto3")
    for message in _OFFICIAL.values():
        _add_cut_down(message, file)
    descriptors = descriptor_pool.DescriptorPool()
    descriptors.Add(file)
    described = descriptors.FindFileByName(file.name)
    pool = ptars.HandlerPool([described])
    return {
        key: pool.get_for_message(described.message_types_by_name[message.name])
        for key, message in _OFFICIAL.items()
    }


def decode(signal: str, messages: Sequence[bytes], out: Rows) -> pa.Table:
    """The table of `signal`, spans or logs."""
    groups = _handlers()[signal].list_to_record_batch(list(messages))[f"resource_{signal}"].flatten()
    scopes_by_group = groups.field(f"scope_{signal}")
    scopes = scopes_by_group.flatten()
    group_of_scope = pc.list_parent_indices(scopes_by_group)
    columns.require_small(max(map(len, messages)))  # a larger one comes in pieces, unless it is one record
    resource_sizes = pc.binary_length(groups.field("resource")).take(group_of_scope)
    columns.require_small(pc.sum(resource_sizes).as_py() or 0)
    resources = groups.field("resource").take(group_of_scope)
    origins = list(map(_origin, resources.to_pylist(), scopes.field("scope").to_pylist()))
    records_by_scope = scopes.field("spans" if signal == "spans" else "log_records")
    records = records_by_scope.flatten()
    built = _spans(records) if signal == "spans" else _logs(records)
    return columns.table(signal, built, origins, _lengths(records_by_scope), out)


@lru_cache(maxsize=16)
def _origin(resource: bytes, scope: bytes) -> Origin:
    return origin_of(
        MessageToDict(Resource.FromString(resource)), MessageToDict(InstrumentationScope.FromString(scope))
    )


def _spans(spans: pa.StructArray) -> Columns:
    if len(spans.field("links").flatten()) or pc.not_equal(spans.field("trace_state"), "").true_count:
        raise NotPlain
    parents, status = spans.field("parent_span_id"), spans.field("status")
    events = spans.field("events").flatten()
    own = _ids(spans) | {name: spans.field(name) for name in ("name", "kind")}
    own["start_ns"], own["end_ns"] = spans.field("start_time_unix_nano"), spans.field("end_time_unix_nano")
    own["parent"] = columns.span_ids(columns.joined(pc.if_else(pc.equal(parents, b""), bytes(8), parents), 8))
    own["status_code"] = pc.struct_field(status, "code").fill_null(0)
    own["status_message"] = pc.struct_field(status, "message")
    of_events = {"time_ns": events.field("time_unix_nano"), "name": events.field("name")}
    return columns.spans(own, _entries(spans), of_events, _entries(events), _lengths(spans.field("events")))


def _logs(logs: pa.StructArray) -> Columns:
    names = ("event_name", "severity_number", "severity_text")
    bodies = logs.field("body").dictionary_encode()
    texts = _texts(_handlers()["value"].array_to_record_batch(bodies.dictionary).to_struct_array())
    own = _ids(logs) | {name: logs.field(name) for name in names} | {"body": texts.take(bodies.indices)}
    own["time_ns"], own["observed_ns"] = logs.field("time_unix_nano"), logs.field("observed_time_unix_nano")
    return columns.logs(own, _entries(logs))


def _ids(records: pa.StructArray) -> Columns:
    return {
        "trace": columns.trace_ids(columns.joined(records.field("trace_id"), 16)),
        "span": columns.span_ids(columns.joined(records.field("span_id"), 8)),
    }


def _lengths(lists: pa.ListArray) -> Any:
    return lists.value_lengths().to_numpy()


def _entries(records: pa.StructArray) -> Entries:
    encoded = records.field("attributes").flatten().dictionary_encode()
    distinct = _handlers()["entry"].array_to_record_batch(encoded.dictionary)
    counts = _lengths(records.field("attributes"))
    keys, codes = distinct["key"].dictionary_encode(), encoded.indices.to_numpy()
    return Entries(counts, keys.dictionary, keys.indices.to_numpy()[codes], _texts(distinct["value"]), codes)


def _texts(values: pa.StructArray) -> pa.Array:
    text, boolean, integer, double, *nested = values.flatten()
    if any(column.null_count < len(column) for column in nested):
        raise NotPlain
    texts = pc.coalesce(text, boolean.cast(TEXT), integer.cast(TEXT))
    doubles = pa.array(list(map(float_text, double.drop_null().to_pylist())), TEXT)
    return pc.replace_with_mask(texts, double.is_valid(), doubles)
