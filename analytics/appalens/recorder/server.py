"""Serves OTLP/HTTP with uvicorn, and acknowledges a request only once it is on the disk."""

import asyncio
import json
import socket
import threading
from collections.abc import Awaitable, Callable
from http import HTTPStatus
from pathlib import Path
from typing import Any, Self, cast

import uvicorn
from google.protobuf import json_format
from google.protobuf.any_pb2 import Any as AnyMessage
from uvicorn.protocols.http.h11_impl import H11Protocol

from appalens.errors import UsageError
from appalens.ingest.records.tally import Tally
from appalens.recorder import bodies
from appalens.recorder.bodies import OtlpSignal, RefusedRequest
from appalens.recorder.spool import Spool, log

AsgiMessage = dict[str, Any]
Receive = Callable[[], Awaitable[AsgiMessage]]
Send = Callable[[AsgiMessage], Awaitable[None]]

_JSON, _PROTOBUF = "application/json", "application/x-protobuf"
_FRAMINGS = {_JSON: (bodies.json_line, ".jsonl"), _PROTOBUF: (bodies.protobuf_frame, ".pb")}
_SIGNAL_BY_PATH = {f"/v1/{signal.name}": signal for signal in bodies.SIGNALS}
_IDLE_S = 300
_CLOSING_S = 5  # how long a request that is under way may delay the end


class Recorder:
    """A running endpoint. Stop it with `close()`, or use it in a `with` block.

    `endpoint` is the value for OTEL_EXPORTER_OTLP_ENDPOINT.
    """

    def __init__(self, folder: Path, *, host: str, port: int, rotate_mb: float) -> None:
        if not 0 <= port <= 65535:
            raise UsageError(f"port cannot be {port}; choose from 1 to 65535, or 0 for any free one")
        if not rotate_mb > 0:
            raise UsageError(f"files cannot rotate at {rotate_mb:g} MB; choose a size above 0")
        listener = _listen(host, port)
        try:
            self._spool = Spool(folder, rotate_mb * 1e6)
        except OSError as error:
            listener.close()
            raise UsageError(
                f"cannot write into the folder {folder} ({error.strerror}); choose another"
            ) from error
        self.endpoint = _url_of(listener)
        self._use_http = use_http = (
            f"set OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf and OTEL_EXPORTER_OTLP_ENDPOINT={self.endpoint}; "
            "in a Collector, use the otlphttp exporter"
        )

        class ExplainingProtocol(H11Protocol):
            def send_400_response(self, msg: str) -> None:
                log.warning("refused what is not HTTP. If the sender speaks TLS, as gRPC does, %s", use_http)
                super().send_400_response(msg)

        config = uvicorn.Config(
            self._answer,
            interface="asgi3",
            http=ExplainingProtocol,
            ws="none",
            lifespan="off",
            log_config=None,
            log_level="error",
            timeout_keep_alive=_IDLE_S,
            timeout_graceful_shutdown=_CLOSING_S,
        )
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._server.run, args=([listener],), daemon=True)
        self._thread.start()

    @property
    def requests(self) -> int:
        """How many requests have been saved."""
        return self._spool.requests

    def close(self) -> None:
        """Finish the requests that are under way, and accept no more."""
        self._server.should_exit = True
        self._thread.join()
        self._spool.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def _answer(self, request: AsgiMessage, receive: Receive, send: Send) -> None:
        """The ASGI application. An answer is encoded like its request."""
        headers = {name: value.decode("latin-1").lower() for name, value in request["headers"]}
        content_type = headers.get(b"content-type", "").partition(";")[0].strip()
        try:
            signal = self._signal(request["method"], request["path"], content_type)
            body = await _body(receive)
            compression = headers.get(b"content-encoding", "")
            tally = await asyncio.to_thread(self._save, signal, content_type, body, compression)
            status, answer = HTTPStatus.OK, _acknowledgement(signal, tally, content_type)
        except RefusedRequest as refusal:
            log.warning(
                "refused %s %a with %d: %s", request["method"], request["path"], refusal.status, refusal
            )
            status, answer = refusal.status, _error_status(str(refusal), content_type)
        answer_type = _JSON if content_type == _JSON else _PROTOBUF
        fields = [("Content-Type", answer_type), ("Content-Length", str(len(answer))), ("Allow", "POST")]
        if status is HTTPStatus.HTTP_VERSION_NOT_SUPPORTED:
            fields.append(("Connection", "close"))  # the bytes that follow are no HTTP/1 request either
        await send({"type": "http.response.start", "status": status, "headers": fields})
        await send({"type": "http.response.body", "body": answer})

    def _signal(self, method: str, path: str, content_type: str) -> OtlpSignal:
        if method == "PRI" or content_type.startswith("application/grpc"):  # HTTP/2 opens with PRI
            reason = f"the sender speaks gRPC or HTTP/2, which is not served; {self._use_http}"
            raise RefusedRequest(reason, HTTPStatus.HTTP_VERSION_NOT_SUPPORTED)
        if path not in _SIGNAL_BY_PATH:
            raise RefusedRequest(f"no such path; post to {', '.join(_SIGNAL_BY_PATH)}", HTTPStatus.NOT_FOUND)
        if method != "POST":
            raise RefusedRequest("only POST is served", HTTPStatus.METHOD_NOT_ALLOWED)
        if content_type not in _FRAMINGS:
            reason = f"Content-Type must be {' or '.join(_FRAMINGS)}"
            raise RefusedRequest(reason, HTTPStatus.UNSUPPORTED_MEDIA_TYPE)
        return _SIGNAL_BY_PATH[path]

    def _save(self, signal: OtlpSignal, content_type: str, body: bytes, compression: str) -> Tally:
        frame, suffix = _FRAMINGS[content_type]
        framed = frame(signal, bodies.decompressed(body, compression))
        tally = bodies.read_on_trial(signal, framed, suffix)
        if tally.read[signal.table]:
            try:
                self._spool.append(signal.name, suffix, framed)
            except OSError as error:
                reason = f"cannot save: {error.strerror or error}"
                raise RefusedRequest(reason, HTTPStatus.SERVICE_UNAVAILABLE) from error
        return tally


def _listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, TypeError) as error:  # TypeError: a host name that cannot be encoded
        cause = str(getattr(error, "strerror", error)).partition(" (while")[0]
        raise UsageError(
            f"cannot listen on {host}:{port} ({cause}); choose another --port or --host"
        ) from error


def _url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    if host in ("0.0.0.0", "::"):
        host = socket.gethostname()
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


async def _body(receive: Receive) -> bytes:
    body = bytearray()
    while (message := await receive())["type"] == "http.request":
        body += message["body"]
        bodies.check_size(len(body))
        if not message["more_body"]:
            return bytes(body)
    raise RefusedRequest("the connection ended before the body did")


def _acknowledgement(signal: OtlpSignal, tally: Tally, content_type: str) -> bytes:
    response = signal.response()
    if tally.rejects:
        reason, partial = tally.rejects[0].reason, cast(Any, response).partial_success
        log.warning("saved %s of which %d will not load: %s", signal.name, tally.rejected, reason)
        # Each signal has its own name for the first field, which counts the rejected records.
        setattr(partial, partial.DESCRIPTOR.fields_by_number[1].name, tally.rejected)
        partial.error_message = reason
    if content_type == _JSON:
        return json.dumps(json_format.MessageToDict(response)).encode()
    return response.SerializeToString()


def _error_status(reason: str, content_type: str) -> bytes:
    """A google.rpc.Status. Its message is field 2, like the value of an Any, which needs no other package."""
    if content_type == _JSON:
        return json.dumps({"message": reason}).encode()
    return AnyMessage(value=reason.encode()).SerializeToString()
