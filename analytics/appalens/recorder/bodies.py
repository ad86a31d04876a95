"""Reads the body of an OTLP/HTTP request, checks it, and frames it for a file."""

import gzip
import io
import re
import zlib
from email.message import Message
from http import HTTPStatus

import msgspec
from google.protobuf.message import DecodeError
from opentelemetry.proto.logs.v1.logs_pb2 import LogsData
from opentelemetry.proto.metrics.v1.metrics_pb2 import MetricsData
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

MAX_BYTES = 256 << 20

# What each signal calls its records, and the message that has the same bytes as its export request.
SIGNALS = {"traces": ("spans", TracesData), "logs": ("logs", LogsData), "metrics": ("metrics", MetricsData)}

_CHUNK_SIZE = re.compile(rb"([0-9a-fA-F]{1,16})[ \t]*(;.*)?\r\n")
_LONGEST_LINE = 8192


class Refusal(Exception):
    """A request that is answered with an error."""

    def __init__(self, status: HTTPStatus, reason: str) -> None:
        super().__init__(reason)
        self.status = status


def read_body(headers: Message, stream: io.BufferedIOBase) -> bytes:
    """The whole body, decompressed."""
    compression = headers.get("Content-Encoding", "").strip().lower()
    if compression not in ("", "identity", "gzip"):
        raise Refusal(
            HTTPStatus.UNSUPPORTED_MEDIA_TYPE, f"cannot decode {compression!a}; send gzip or plain data"
        )
    length = headers.get("Content-Length", "0").strip()
    match headers.get("Transfer-Encoding", "").strip().lower():
        case "chunked":
            body = _read_chunks(stream)
        case "" if re.fullmatch(r"[0-9]{1,20}", length):
            body = _read_exactly(stream, _within_limit(int(length)))
        case _:
            raise _bad("the body needs a Content-Length or Transfer-Encoding: chunked")
    if compression == "gzip":
        try:
            body = gzip.GzipFile(fileobj=io.BytesIO(body)).read(MAX_BYTES + 1)
        except (OSError, EOFError, zlib.error) as error:
            raise _bad(f"the body is not valid gzip: {error}") from error
        _within_limit(len(body))
    return body


def protobuf_frame(signal: str, body: bytes) -> bytes:
    """`body` behind its length in 4 big-endian bytes, or nothing if the request is empty."""
    if not body:
        return b""
    try:
        fields = SIGNALS[signal][1].FromString(body).ListFields()  # type: ignore[attr-defined]
    except DecodeError:
        fields = []
    if not fields:
        raise _bad(f"the body is not OTLP {signal} in protobuf")
    return len(body).to_bytes(4, "big") + body


def json_line(signal: str, body: bytes) -> bytes:
    """`body` on one line with its values untouched, or nothing if the request is empty."""
    noun = SIGNALS[signal][0]
    keys = (f"resource{noun.title()}", f"resource_{noun}")
    try:
        text = body.decode("utf-8-sig")
        request = msgspec.json.decode(text, type=dict[str, msgspec.Raw])
        groups = [
            msgspec.json.decode(request[key], type=list[dict[str, msgspec.Raw]] | None)
            for key in keys
            if key in request
        ]
        line = msgspec.json.format(text, indent=-1)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise _bad(f"the body is not OTLP {signal} in JSON: {error}") from error
    if request and not groups:
        raise _bad(f"the body has no {keys[0]}")
    return f"{line}\n".encode() if any(groups) else b""


def _read_chunks(stream: io.BufferedIOBase) -> bytes:
    body = bytearray()
    while size := _chunk_size(stream):
        _within_limit(len(body) + size)
        body += _read_exactly(stream, size)
        if stream.read(2) != b"\r\n":
            raise _bad("a chunk of the body is not as long as it says")
    while stream.readline(_LONGEST_LINE).strip():  # trailers
        pass
    return bytes(body)


def _chunk_size(stream: io.BufferedIOBase) -> int:
    if not (line := _CHUNK_SIZE.fullmatch(stream.readline(_LONGEST_LINE))):
        raise _bad("a chunk of the body does not begin with its size")
    return int(line[1], 16)


def _read_exactly(stream: io.BufferedIOBase, size: int) -> bytes:
    if len(data := stream.read(size)) < size:
        raise _bad("the body ends early")
    return data


def _within_limit(size: int) -> int:
    if size > MAX_BYTES:
        raise Refusal(
            HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
            f"the body is over {MAX_BYTES >> 20} MiB; send smaller batches",
        )
    return size


def _bad(reason: str) -> Refusal:
    return Refusal(HTTPStatus.BAD_REQUEST, reason)
