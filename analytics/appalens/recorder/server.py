"""Serves OTLP/HTTP, and acknowledges a request only once it is on the disk."""

import json
import os
import socket
import threading
import time
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import ThreadingTCPServer
from typing import Any, Self

from google.protobuf.any_pb2 import Any as AnyMessage

from appalens.errors import UsageError
from appalens.recorder.bodies import SIGNALS, Refusal, json_line, protobuf_frame, read_body
from appalens.recorder.spool import Spool, log

_JSON, _PROTOBUF = "application/json", "application/x-protobuf"
_FRAMINGS = {_JSON: (json_line, ".jsonl"), _PROTOBUF: (protobuf_frame, ".pb")}
_PATHS = {f"/v1/{signal}": signal for signal in SIGNALS}
_LINGER_S = 10


class Recorder:
    """A running endpoint. Stop it with `close()`, or use it in a `with` block."""

    def __init__(self, folder: Path, *, host: str, port: int, rotate_mb: float) -> None:
        if not 0 <= port <= 65535:
            raise UsageError(f"port cannot be {port}; choose from 1 to 65535, or 0 for any free one")
        if not rotate_mb > 0:
            raise UsageError(f"files cannot rotate at {rotate_mb:g} MB; choose a size above 0")
        try:
            self._server = _Server(host, port)
        except (OSError, TypeError) as error:  # TypeError: a host name that cannot be encoded
            cause = getattr(error, "strerror", error)
            raise UsageError(
                f"cannot listen on {host}:{port} ({cause}); choose another --port or --host"
            ) from error
        try:
            self._server.spool = Spool(folder, rotate_mb * 1e6)
        except OSError as error:
            self._server.server_close()
            raise UsageError(
                f"cannot write into the folder {folder} ({error.strerror}); choose another"
            ) from error
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()

    @property
    def endpoint(self) -> str:
        """The value for OTEL_EXPORTER_OTLP_ENDPOINT."""
        host, port = self._server.socket_name
        host = socket.gethostname() if host in ("0.0.0.0", "::") else host
        return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"

    @property
    def requests(self) -> int:
        """How many requests have been saved."""
        return self._server.spool.requests

    def close(self) -> None:
        """Finish the write that is under way, and accept no more."""
        self._server.shutdown()
        self._server.server_close()
        self._server.spool.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class _Server(ThreadingTCPServer):
    allow_reuse_address = os.name == "posix"  # on Windows it would share a port that is in use
    daemon_threads = True  # an idle connection must not hold up the exit
    request_queue_size = 128
    spool: Spool

    def __init__(self, host: str, port: int) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        super().__init__((host, port), _Handler)
        self.socket_name: tuple[str, int] = self.socket.getsockname()[:2]


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    timeout = 300
    server: _Server

    def handle(self) -> None:
        with suppress(ConnectionError):  # a sender that went away was promised nothing
            super().handle()

    def do_POST(self) -> None:
        try:
            self._save()
        except Refusal as refusal:
            log.warning("refused %s %a with %d: %s", self.command, self.path, refusal.status, refusal)
            self._answer(refusal.status, str(refusal))
            self._discard_input()
        else:
            self._answer(HTTPStatus.OK)

    do_GET = do_HEAD = do_PUT = do_PATCH = do_DELETE = do_OPTIONS = do_POST

    def log_message(self, format: str, *args: Any) -> None:
        """Says nothing: refusals have a line of their own."""

    def _save(self) -> None:
        if not (signal := _PATHS.get(self.path.partition("?")[0])):
            raise Refusal(HTTPStatus.NOT_FOUND, f"no such path; post to {', '.join(_PATHS)}")
        if self.command != "POST":
            raise Refusal(HTTPStatus.METHOD_NOT_ALLOWED, "only POST is served")
        if not (framing := _FRAMINGS.get(self.headers.get_content_type())):
            raise Refusal(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, f"Content-Type must be {' or '.join(_FRAMINGS)}")
        frame, suffix = framing
        if message := frame(signal, read_body(self.headers, self.rfile)):
            try:
                self.server.spool.append(signal, suffix, message)
            except OSError as error:
                raise Refusal(
                    HTTPStatus.SERVICE_UNAVAILABLE, f"cannot save: {error.strerror or error}"
                ) from error

    def _answer(self, status: HTTPStatus, reason: str = "") -> None:
        """Send an empty export response or, with a reason, a google.rpc.Status, encoded like the request."""
        if self.headers.get_content_type() == _JSON:
            content_type, body = _JSON, json.dumps({"message": reason} if reason else {}).encode()
        else:  # Any has its bytes in field 2, where Status has its message, and needs no further package
            content_type, body = _PROTOBUF, AnyMessage(value=reason.encode()).SerializeToString()
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        if status == HTTPStatus.METHOD_NOT_ALLOWED:
            self.send_header("Allow", "POST")
        if reason:
            self.send_header("Connection", "close")
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def _discard_input(self) -> None:
        """Closing on unread input resets the connection, and the sender would never see the answer."""
        deadline = time.monotonic() + _LINGER_S
        with suppress(OSError):
            self.connection.shutdown(socket.SHUT_WR)
            self.connection.settimeout(_LINGER_S)
            while time.monotonic() < deadline and self.connection.recv(1 << 20):
                pass
