"""Checks the body of an OTLP/HTTP request, and frames it for a file."""

import gzip
import io
import threading
import zlib
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path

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

MAX_BYTES = limits.MESSAGE_BYTES


@dataclass(frozen=True)
class OtlpSignal:
    name: str  # as in the path
    json_keys: tuple[str, str]
    table: str  # where `ingest` puts its records
    request: type[Message]
    response: type[Message]
    rejected_field: str  # of the response's partial_success


SIGNALS = (
    OtlpSignal(
        name="traces",
        json_keys=("resourceSpans", "resource_spans"),
        table="spans",
        request=traces.ExportTraceServiceRequest,
        response=traces.ExportTraceServiceResponse,
        rejected_field="rejected_spans",
    ),
    OtlpSignal(
        name="logs",
        json_keys=("resourceLogs", "resource_logs"),
        table="logs",
        request=logs.ExportLogsServiceRequest,
        response=logs.ExportLogsServiceResponse,
        rejected_field="rejected_log_records",
    ),
    OtlpSignal(
        name="metrics",
        json_keys=("resourceMetrics", "resource_metrics"),
        table="metric_points",
        request=metrics.ExportMetricsServiceRequest,
        response=metrics.ExportMetricsServiceResponse,
        rejected_field="rejected_data_points",
    ),
)


class RefusedRequest(Exception):
    """A request that is answered with an error."""

    def __init__(self, status: HTTPStatus, reason: str) -> None:
        super().__init__(reason)
        self.status = status


@dataclass(frozen=True)
class TrialReading:
    """What `ingest` will make of a request."""

    records: int = 0
    rejected: int = 0
    first_reason: str = ""


_ONE_TRIAL_AT_A_TIME = threading.Lock()  # so that parallel senders do not multiply the memory


def check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise RefusedRequest(
            HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
            f"the body is over {MAX_BYTES // limits.MIB} MiB; send smaller batches",
        )


def decompressed(body: bytes, encoding: str) -> bytes:
    if encoding in ("", "identity"):
        return body
    if encoding != "gzip":
        raise RefusedRequest(
            HTTPStatus.UNSUPPORTED_MEDIA_TYPE, f"cannot decode {encoding!a}; send gzip or plain data"
        )
    try:
        body = gzip.GzipFile(fileobj=io.BytesIO(body)).read(MAX_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise _bad(f"the body is not valid gzip: {error}") from error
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
        raise _bad(f"the body is not OTLP {signal.name} in protobuf")
    return len(body).to_bytes(4, "big") + body


def json_line(signal: OtlpSignal, body: bytes) -> bytes:
    """`body` on one line with its values untouched, or nothing if the request is empty."""
    try:
        text = body.decode("utf-8-sig")
        request = msgspec.json.decode(text, type=dict[str, msgspec.Raw])
        groups = [
            msgspec.json.decode(request[key], type=list[dict[str, msgspec.Raw]] | None)
            for key in signal.json_keys
            if key in request
        ]
        line = msgspec.json.format(text, indent=-1)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise _bad(f"the body is not OTLP {signal.name} in JSON: {error}") from error
    if request and not groups:
        raise _bad(f"the body has no {signal.json_keys[0]}")
    return f"{line}\n".encode() if any(groups) else b""


def read_on_trial(signal: OtlpSignal, framed: bytes, suffix: str) -> TrialReading:
    """Read a request as `ingest` will, so that a request that cannot be loaded is never acknowledged."""
    out = Rows(Path(signal.name + suffix), ContentRules(), lambda name, table: None, PRODUCERS)
    try:
        with _ONE_TRIAL_AT_A_TIME:
            recognition.read(Unwrapped.of_bytes(framed), out)
    except NotTelemetry as refusal:
        raise _bad(f"the body could not be loaded later: {refusal}") from None
    tally = out.tally
    reading = TrialReading(
        records=tally.read[signal.table],
        rejected=tally.rejected,
        first_reason=tally.rejects[0].reason if tally.rejects else "",
    )
    if reading.rejected and not reading.records:
        raise _bad(f"no record of the body could be loaded later: {reading.first_reason}")
    if tally.read.total() and not reading.records:
        raise _bad(f"the body holds another signal than {signal.name}")
    return reading


def _bad(reason: str) -> RefusedRequest:
    return RefusedRequest(HTTPStatus.BAD_REQUEST, reason)
