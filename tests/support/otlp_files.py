"""Writes OTLP requests in each encoding, spelling and layout that files come in."""

import base64
import gzip
import json
import re

from google.protobuf.json_format import MessageToDict, ParseDict
from opentelemetry.proto.logs.v1.logs_pb2 import LogsData
from opentelemetry.proto.metrics.v1.metrics_pb2 import MetricsData
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

from appalens.ingest.files.unwrapping import zstd

MESSAGES = {"resourceSpans": TracesData, "resourceLogs": LogsData, "resourceMetrics": MetricsData}
ID_KEYS = ("traceId", "spanId", "parentSpanId")


def rewritten(value, change):
    """`value` with each (key, item) of its objects replaced by `change(key, item)`."""
    if isinstance(value, dict):
        return dict(change(key, rewritten(item, change)) for key, item in value.items())
    return [rewritten(item, change) for item in value] if isinstance(value, list) else value


def message(request):
    def ids(key, item):
        return key, base64.b64encode(bytes.fromhex(item)).decode() if key in ID_KEYS else item

    return ParseDict(rewritten(request, ids), MESSAGES[next(iter(request))]())


def protobuf(request):
    return message(request).SerializeToString()


def compact(request):
    return json.dumps(request, separators=(",", ":")).encode()


def framed(messages):
    return b"".join(len(data).to_bytes(4, "big") + data for data in messages)


def lines(requests, change=lambda key, item: (key, item)):
    return b"".join(compact(rewritten(request, change)) + b"\n" for request in requests)


def _old_names(key, item):
    return {"logRecords": "logs"}.get(key, re.sub("^scope", "instrumentationLibrary", key)), item


def _loose_ids(key, item):
    return key, (item.upper().lstrip("0") if item else "0" * 16) if key in ID_KEYS else item


LAYOUTS = {
    "lines": lines,
    "spaced lines": lambda requests: "\n".join(map(json.dumps, requests)).encode(),
    "pretty": lambda requests: "\n".join(json.dumps(r, indent=2) for r in requests).encode(),
    "pretty, unbroken": lambda requests: "".join(json.dumps(r, indent=0) for r in requests).encode(),
    "one line": lambda requests: b"".join(map(compact, requests)),
    "array": lambda requests: json.dumps(requests, indent=1).encode(),
    "sorted keys": lambda requests: lines(json.loads(json.dumps(requests, sort_keys=True))),
    "value before key": lambda requests: lines(
        requests, lambda k, v: (k, [dict(reversed(a.items())) for a in v] if k == "attributes" else v)
    ),
    "integers as numbers": lambda requests: lines(
        requests, lambda k, v: (k, int(v) if k == "intValue" or k.endswith("UnixNano") else v)
    ),
    "upper-case, unpadded and zero ids": lambda requests: lines(requests, _loose_ids),
    "base64 ids and enum names": lambda requests: lines(MessageToDict(message(r)) for r in requests),
    "snake case": lambda requests: lines(
        MessageToDict(message(r), preserving_proto_field_name=True) for r in requests
    ),
    "old names": lambda requests: lines(requests, _old_names),
    "unknown keys and nulls": lambda requests: lines(requests).replace(
        b'"traceId"', b'"future":[1],"links":null,"traceId"'
    ),
    "windows": lambda requests: b"\xef\xbb\xbf" + lines(requests).replace(b"\n", b"\r\n\r\n"),
    "blank first lines": lambda requests: b"\n\n\n" + lines(requests),
    "leading NULs": lambda requests: bytes(70_001) + lines(requests),
    "gzip members": lambda requests: b"".join(gzip.compress(lines([r])) for r in requests),
    "zstd frames": lambda requests: b"".join(zstd.compress(lines([r])) for r in requests),
    "raw protobuf": lambda requests: b"".join(map(protobuf, requests)),
    "gzipped protobuf": lambda requests: gzip.compress(b"".join(map(protobuf, requests))),
    "framed protobuf": lambda requests: framed(map(protobuf, requests)),
    "framed protobuf after NULs": lambda requests: bytes(1001) + framed(map(protobuf, requests)),
    "framed JSON": lambda requests: framed(map(compact, requests)),
    "framed zstd JSON": lambda requests: framed(zstd.compress(compact(r)) for r in requests),
    "framed zstd protobuf": lambda requests: framed(zstd.compress(protobuf(r)) for r in requests),
    "zstd of framed protobuf": lambda requests: zstd.compress(framed(map(protobuf, requests))),
}
