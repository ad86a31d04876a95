"""Checks the body of an OTLP/HTTP request, and frames it for a file."""

import gzip
import io
import threading
import zlib
from http import HTTPStatus
from pathlib import Path
from typing import NamedTuple

import msgspec
from google.protobuf.message import DecodeError, Message
from opentelemetry.proto.collector.logs.v1 import logs_service_pb2 as logs
from opentelemetry.proto.collector.metrics.v1 import metrics_service_pb2 as metrics
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as traces

from appalens.ingest.files import limits
from appalens.ingest.files.unwrapping import Unwrapped
from appalens.ingest.formats import recognition
from appalens.ingest.formats.readers import NotTelemetry
from appalens.ingest.privacy.options import ContentRules
from appalens.ingest.producers import PRODUCERS
from appalens.ingest.records.rows import Rows
from appalens.ingest.records.tally import Tally

MAX_BYTES = limits.MESSAGE_BYTES


class OtlpSignal(NamedTuple):
    name: str  # as in the path
    table: str  # where `ingest` puts its records
    request: type[Message]
    response: type[Message]


SIGNALS = (
    OtlpSignal("traces", "spans", traces.ExportTraceServiceRequest, traces.ExportTraceServiceResponse),
    OtlpSignal("logs", "logs", logs.ExportLogsServiceRequest, logs.ExportLogsServiceResponse),
    OtlpSignal(
        "metrics", "metric_points", metrics.ExportMetricsServiceRequest, metrics.ExportMetricsServiceResponse
    ),
)


class RefusedRequest(Exception):
    """A request that is answered with an error."""

    def __init__(self, reason: str, status: HTTPStatus = HTTPStatus.BAD_REQUEST) -> None:
        super().__init__(reason)
        self.status = status


_ONE_TRIAL_AT_A_TIME = threading.Lock()  # so that parallel senders do not multiply the memory


def check_size(size: int) -> None:
    if size > MAX_BYTES:
        reason = f"the body is over {MAX_BYTES // limits.MIB} MiB; send smaller batches"
        raise RefusedRequest(reason, HTTPStatus.REQUEST_ENTITY_TOO_LARGE)


def decompressed(body: bytes, encoding: str) -> bytes:
    if encoding in ("", "identity"):
        return body
    if encoding != "gzip":
        reason = f"cannot decode {encoding!a}; send gzip or plain data"
        raise RefusedRequest(reason, HTTPStatus.UNSUPPORTED_MEDIA_TYPE)
    try:
        body = gzip.GzipFile(fileobj=io.BytesIO(body)).read(MAX_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise RefusedRequest(f"the body is not valid gzip: {error}") from error
    check_size(len(body))
    return body


def protobuf_frame(signal: OtlpSignal, body: bytes) -> bytes:
    """`body` behind its length in 4 big-endian bytes, or nothing if the request is empty."""
    if not body:
        return b""
    try:
        fields = signal.request.FromString(body).ListFields()
    except DecodeError:
        fields = []
    if not fields:
        raise RefusedRequest(f"the body is not OTLP {signal.name} in protobuf")
    return len(body).to_bytes(4, "big") + body


def json_line(signal: OtlpSignal, body: bytes) -> bytes:
    """`body` on one line with its values untouched, or nothing if the request is empty."""
    groups_field = signal.request.DESCRIPTOR.fields_by_number[1]
    try:
        text = body.decode("utf-8-sig")
        request = msgspec.json.decode(text, type=dict[str, msgspec.Raw])
        groups = [
            msgspec.json.decode(request[key], type=list[dict[str, msgspec.Raw]] | None)
            for key in (groups_field.json_name, groups_field.name)
            if key in request
        ]
        line = msgspec.json.format(text, indent=-1)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise RefusedRequest(f"the body is not OTLP {signal.name} in JSON: {error}") from error
    if request and not groups:
        raise RefusedRequest(f"the body has no {groups_field.json_name}")
    return f"{line}\n".encode() if any(groups) else b""


def read_on_trial(signal: OtlpSignal, framed: bytes, suffix: str) -> Tally:
    """Read a request as `ingest` will, so that a request that cannot be loaded is never acknowledged."""
    out = Rows(Path(signal.name + suffix), ContentRules(), lambda name, table: None, PRODUCERS)
    try:
        with _ONE_TRIAL_AT_A_TIME:
            recognition.read(Unwrapped.of_bytes(framed), out)
    except NotTelemetry as refusal:
        raise RefusedRequest(f"the body could not be loaded later: {refusal}") from None
    tally = out.tally
    if not tally.read[signal.table]:
        if tally.rejects:
            raise RefusedRequest(f"no record of the body could be loaded later: {tally.rejects[0].reason}")
        if tally.read.total():
            raise RefusedRequest(f"the body holds another signal than {signal.name}")
    return tally
