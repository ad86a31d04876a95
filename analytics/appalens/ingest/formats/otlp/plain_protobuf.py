"""Decodes OTLP protobuf into columns. Records with links or nested values raise `NotPlain`."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any

import ptars
import pyarrow as pa
import pyarrow.compute as pc
from google.protobuf import descriptor_pb2, descriptor_pool
from google.protobuf.json_format import MessageToDict
from opentelemetry.proto.common.v1.common_pb2 import InstrumentationScope
from opentelemetry.proto.resource.v1.resource_pb2 import Resource

from appalens.ingest.formats.otlp import columns
from appalens.ingest.formats.otlp.columns import Columns, Entries, NotPlain
from appalens.ingest.formats.otlp.documents import origin_of
from appalens.ingest.records.model import Origin, text_of
from appalens.ingest.records.rows import Rows
from appalens.ingest.records.tables import TEXT

# OTLP's messages by field number, cut down to what is stored, with attributes left as bytes.
# A type that ends in * is repeated; one that ends in ? is NULL when absent.
_MESSAGES = {
    "Spans": {1: "groups SpanGroup*"},
    "SpanGroup": {1: "resource bytes", 2: "scopes SpanScope*"},
    "SpanScope": {1: "scope bytes", 2: "records Span*"},
    "Span": {
        1: "trace bytes",
        2: "span bytes",
        4: "parent bytes",
        5: "name string",
        6: "kind int32",
        7: "start_ns fixed64",
        8: "end_ns fixed64",
        9: "attributes bytes*",
        11: "events Event*",
        13: "links bytes*",
        15: "status Status",
    },
    "Event": {1: "time_ns fixed64", 2: "name string", 3: "attributes bytes*"},
    "Status": {2: "message string", 3: "code int32"},
    "Logs": {1: "groups LogGroup*"},
    "LogGroup": {1: "resource bytes", 2: "scopes LogScope*"},
    "LogScope": {1: "scope bytes", 2: "records Log*"},
    "Log": {
        1: "time_ns fixed64",
        2: "severity_number int32",
        3: "severity_text string",
        5: "body bytes",
        6: "attributes bytes*",
        9: "trace bytes",
        10: "span bytes",
        11: "observed_ns fixed64",
        12: "event_name string",
    },
    "Entry": {1: "key string", 2: "value Value"},
    "Value": {
        1: "string string?",
        2: "bool bool?",
        3: "int int64?",
        4: "double double?",
        5: "array bytes?",
        6: "map bytes?",
        7: "bytes bytes?",
    },
}


@cache
def _handlers() -> dict[str, Any]:
    Field = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="plain.proto", package="plain", syntax="proto3")
    for name, fields in _MESSAGES.items():
        message = file.message_type.add(name=name)
        for number, declaration in fields.items():
            field_name, type = declaration.split()
            label = Field.LABEL_REPEATED if type.endswith("*") else Field.LABEL_OPTIONAL
            field = message.field.add(name=field_name, number=number, label=label)
            if type.endswith("?"):
                field.oneof_index = 0
            if (type := type.rstrip("*?")) in _MESSAGES:
                field.type, field.type_name = Field.TYPE_MESSAGE, f".plain.{type}"
            else:
                field.type = getattr(Field, f"TYPE_{type.upper()}")
        if any(field.HasField("oneof_index") for field in message.field):
            message.oneof_decl.add(name="held")
    descriptors = descriptor_pool.DescriptorPool()
    descriptors.Add(file)
    described = descriptors.FindFileByName(file.name)
    pool = ptars.HandlerPool([described])
    return {name: pool.get_for_message(found) for name, found in described.message_types_by_name.items()}


def decode(signal: str, messages: Sequence[bytes], out: Rows) -> pa.Table:
    """The table of `signal`, spans or logs."""
    groups = _handlers()[signal.title()].list_to_record_batch(list(messages))["groups"].flatten()
    scopes = groups.field("scopes").flatten()
    resources = groups.field("resource").take(pc.list_parent_indices(groups.field("scopes")))
    origins = list(map(_origin, resources.to_pylist(), scopes.field("scope").to_pylist()))
    records = scopes.field("records").flatten()
    built = _spans(records) if signal == "spans" else _logs(records)
    return columns.table(signal, built, origins, _lengths(scopes.field("records")), out)


@lru_cache(maxsize=256)
def _origin(resource: bytes, scope: bytes) -> Origin:
    return origin_of(
        MessageToDict(Resource.FromString(resource)), MessageToDict(InstrumentationScope.FromString(scope))
    )


def _spans(spans: pa.StructArray) -> Columns:
    if len(spans.field("links").flatten()):
        raise NotPlain
    parents, status, events = spans.field("parent"), spans.field("status"), spans.field("events").flatten()
    own = _ids(spans) | {name: spans.field(name) for name in ("name", "kind", "start_ns", "end_ns")}
    own["parent"] = columns.span_ids(_joined(pc.if_else(pc.equal(parents, b""), bytes(8), parents), 8))
    own["status_code"] = pc.struct_field(status, "code").fill_null(0)
    own["status_message"] = pc.struct_field(status, "message")
    of_events = {name: events.field(name) for name in ("time_ns", "name")}
    return columns.spans(own, _entries(spans), of_events, _entries(events), _lengths(spans.field("events")))


def _logs(logs: pa.StructArray) -> Columns:
    names = ("time_ns", "observed_ns", "event_name", "severity_number", "severity_text")
    bodies = logs.field("body").dictionary_encode()
    texts = _texts(_handlers()["Value"].array_to_record_batch(bodies.dictionary).to_struct_array())
    own = _ids(logs) | {name: logs.field(name) for name in names} | {"body": texts.take(bodies.indices)}
    return columns.logs(own, _entries(logs))


def _ids(records: pa.StructArray) -> Columns:
    return {
        "trace": columns.trace_ids(_joined(records.field("trace"), 16)),
        "span": columns.span_ids(_joined(records.field("span"), 8)),
    }


def _joined(ids: pa.Array, size: int) -> pa.Buffer:
    fixed = ids.cast(pa.binary(size))  # raises on an id of another size
    return fixed.buffers()[1].slice(fixed.offset * size, len(fixed) * size)


def _lengths(lists: pa.ListArray) -> Any:
    return lists.value_lengths().to_numpy()


def _entries(records: pa.StructArray) -> Entries:
    encoded = records.field("attributes").flatten().dictionary_encode()
    distinct = _handlers()["Entry"].array_to_record_batch(encoded.dictionary)
    counts = _lengths(records.field("attributes"))
    return Entries(counts, encoded.indices.to_numpy(), distinct["key"], _texts(distinct["value"]))


def _texts(values: pa.StructArray) -> pa.Array:
    text, boolean, integer, double, *nested = values.flatten()
    if any(column.null_count < len(column) for column in nested):
        raise NotPlain
    texts = pc.coalesce(text, boolean.cast(TEXT), integer.cast(TEXT))
    doubles = pa.array(list(map(text_of, double.drop_null().to_pylist())), TEXT)
    return pc.replace_with_mask(texts, double.is_valid(), doubles)
