"""The Arrow tables that readers hand to the store. They mirror `queries/schema/`."""

import pyarrow as pa

from appalens.ingest.records import runtime_tables

# APPA attributes that nearly every record has are kept in columns of their own, by key, and the rest
# in the map `other`. That makes them cheap to store and to query; the public views put the two together.
SPAN_COLUMNS = {
    "appa.trajectory.root": "root",
    "appa.trajectory.id": "trajectory",
    "appa.tool.name": "tool",
    "appa.tool.call.id": "call_id",
    "appa.outcome": "outcome",
    "appa.policy.id": "policy_id",
    "appa.policy.gaps": "gaps",
    "appa.policy.narrowing": "narrowing",
    "code.file.path": "code_file",
    "code.module.name": "code_module",
    "code.line.number": "code_line",
    "thread.id": "thread_id",
    "thread.name": "thread_name",
    "busy_ns": "busy",
    "idle_ns": "idle",
}
EVENT_COLUMNS = {
    "appa.event.name": "event",
    "appa.trajectory.root": "root",
    "appa.tool.name": "tool",
    "appa.outcome": "outcome",
    "appa.offer.ids": "offer_ids",
    "appa.duration.seconds": "duration_seconds",
    "appa.hook.event": "hook_event",
    "level": "level",
    "target": "target",
}

TEXT = pa.string()
MAP = pa.map_(TEXT, TEXT)
U64 = pa.uint64()
_DOUBLES, _COUNTS = pa.list_(pa.float64()), pa.list_(U64)
_IDS = [("trace", pa.binary(16)), ("span", U64)]
_KEPT = [("identity", TEXT), ("fidelity", pa.uint8())]
_EVENT_ATTRIBUTES = [*((name, TEXT) for name in EVENT_COLUMNS.values()), ("other", MAP)]

EVENT = pa.struct([("time_ns", U64), ("name", TEXT), *_EVENT_ATTRIBUTES])

SCHEMAS = {
    "origins": pa.schema(
        [
            ("origin_id", U64),
            ("format", TEXT),
            ("resource", MAP),
            ("scope_name", TEXT),
            ("scope_version", TEXT),
            ("scope_attributes", MAP),
        ]
    ),
    "spans": pa.schema(
        [
            *_IDS,
            ("parent", U64),
            ("name", TEXT),
            ("kind", pa.int32()),
            ("start_ns", U64),
            ("end_ns", U64),
            ("status_code", pa.int32()),
            ("status_message", TEXT),
            *((name, TEXT) for name in SPAN_COLUMNS.values()),
            ("other", MAP),
            ("events", pa.list_(EVENT)),
            ("links", TEXT),
            ("origin_id", U64),
            *_KEPT,
        ]
    ),
    "logs": pa.schema(
        [
            *_IDS,
            ("time_ns", U64),
            ("observed_ns", U64),
            ("event_name", TEXT),
            ("severity_number", pa.int32()),
            ("severity_text", TEXT),
            ("body", TEXT),
            *_EVENT_ATTRIBUTES,
            ("position", pa.int64()),
            ("origin_id", U64),
            *_KEPT,
        ]
    ),
    "metric_points": pa.schema(
        [
            ("stream", TEXT),
            ("name", TEXT),
            ("type", TEXT),
            ("unit", TEXT),
            ("temporality", TEXT),
            ("monotonic", pa.bool_()),
            ("start_ns", U64),
            ("time_ns", U64),
            ("flags", pa.uint32()),
            ("value", pa.float64()),
            ("count", U64),
            *((name, pa.float64()) for name in ("sum", "min", "max")),
            ("bounds", _DOUBLES),
            ("bucket_counts", _COUNTS),
            ("scale", pa.int32()),
            ("zero_count", U64),
            ("zero_threshold", pa.float64()),
            ("positive_offset", pa.int32()),
            ("positive_counts", _COUNTS),
            ("negative_offset", pa.int32()),
            ("negative_counts", _COUNTS),
            ("quantiles", _DOUBLES),
            ("quantile_values", _DOUBLES),
            ("attributes", MAP),
            ("origin_id", U64),
            *_KEPT,
        ]
    ),
    "documents": pa.schema(
        [
            ("producer", TEXT),
            ("kind", TEXT),
            ("subject", TEXT),
            ("time_ns", U64),
            ("position", pa.int64()),
            ("data", TEXT),
            *_KEPT,
        ]
    ),
    "content": pa.schema(
        [("signal", TEXT), ("record", TEXT), ("field", TEXT), ("text", TEXT), ("fidelity", pa.uint8())]
    ),
    **runtime_tables.SCHEMAS,
}
