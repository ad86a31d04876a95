"""One sender's connection: its requests, and the answers to them. h11 does the HTTP."""

import json
import socket
import time
from contextlib import suppress
from http import HTTPStatus

import h11
from google.protobuf import json_format
from google.protobuf.any_pb2 import Any as AnyMessage

from appalens.recorder import bodies
from appalens.recorder.bodies import OtlpSignal, RefusedRequest, TrialReading
from appalens.recorder.spool import Spool, log

_JSON, _PROTOBUF = "application/json", "application/x-protobuf"
_FRAMINGS = {_JSON: (bodies.json_line, ".jsonl"), _PROTOBUF: (bodies.protobuf_frame, ".pb")}
_SIGNAL_BY_PATH = {f"/v1/{signal.name}": signal for signal in bodies.SIGNALS}
_IDLE_S = 300
_LINGER_S = 10
_RECEIVE_BYTES = 1 << 20

_TLS_HANDSHAKE = b"\x16\x03"
_USE_HTTP = (
    "set OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf and OTEL_EXPORTER_OTLP_ENDPOINT={endpoint}; "
    "in a Collector, use the otlphttp exporter"
)


class Exchange:
    def __init__(self, connection: socket.socket, spool: Spool, endpoint: str) -> None:
        self._socket, self._spool = connection, spool
        self._use_http = _USE_HTTP.format(endpoint=endpoint)
        self._http = h11.Connection(h11.SERVER)
        self._request: h11.Request | None = None

    def serve(self) -> None:
        """Answer requests until the sender closes the connection, or one is refused."""
        self._socket.settimeout(_IDLE_S)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        with suppress(OSError):  # a sender that went away was promised nothing
            try:
                while self._serve_request():
                    self._http.start_next_cycle()
            except RefusedRequest as refusal:
                self._refuse(refusal)

    def _serve_request(self) -> bool:
        """Gives whether another request may follow."""
        self._request = None
        request = self._next_event()
        if not isinstance(request, h11.Request):
            return False
        self._request = request
        signal = self._signal(request)
        if self._content_type() not in _FRAMINGS:
            raise RefusedRequest(
                HTTPStatus.UNSUPPORTED_MEDIA_TYPE, f"Content-Type must be {' or '.join(_FRAMINGS)}"
            )
        self._acknowledge(signal, self._save(signal, self._body()))
        return self._http.our_state is h11.DONE

    def _signal(self, request: h11.Request) -> OtlpSignal:
        # Every HTTP/2 connection opens with the method PRI.
        if request.method == b"PRI" or self._content_type().startswith("application/grpc"):
            raise RefusedRequest(
                HTTPStatus.HTTP_VERSION_NOT_SUPPORTED,
                f"the sender speaks gRPC or HTTP/2, which is not served; {self._use_http}",
            )
        path = request.target.decode().partition("?")[0]
        if path not in _SIGNAL_BY_PATH:
            raise RefusedRequest(HTTPStatus.NOT_FOUND, f"no such path; post to {', '.join(_SIGNAL_BY_PATH)}")
        if request.method != b"POST":
            raise RefusedRequest(HTTPStatus.METHOD_NOT_ALLOWED, "only POST is served")
        return _SIGNAL_BY_PATH[path]

    def _body(self) -> bytes:
        bodies.check_size(int(self._header(b"content-length") or 0))
        if self._http.they_are_waiting_for_100_continue:
            self._send(h11.InformationalResponse(status_code=HTTPStatus.CONTINUE, headers=[]))
        body = bytearray()
        while isinstance(event := self._next_event(), h11.Data):
            body += event.data
            bodies.check_size(len(body))
        return bodies.decompressed(bytes(body), self._header(b"content-encoding"))

    def _save(self, signal: OtlpSignal, body: bytes) -> TrialReading:
        frame, suffix = _FRAMINGS[self._content_type()]
        framed = frame(signal, body)
        reading = bodies.read_on_trial(signal, framed, suffix) if framed else TrialReading()
        if reading.records:
            try:
                self._spool.append(signal.name, suffix, framed)
            except OSError as error:
                reason = f"cannot save: {error.strerror or error}"
                raise RefusedRequest(HTTPStatus.SERVICE_UNAVAILABLE, reason) from error
        return reading

    def _acknowledge(self, signal: OtlpSignal, reading: TrialReading) -> None:
        response = signal.response()
        if reading.rejected:
            log.warning(
                "saved %s of which %d will not load: %s", signal.name, reading.rejected, reading.first_reason
            )
            partial = {signal.rejected_field: reading.rejected, "error_message": reading.first_reason}
            json_format.ParseDict({"partial_success": partial}, response)
        if self._content_type() == _JSON:
            self._answer(HTTPStatus.OK, json.dumps(json_format.MessageToDict(response)).encode())
        else:
            self._answer(HTTPStatus.OK, response.SerializeToString())

    def _refuse(self, refusal: RefusedRequest) -> None:
        """Send a google.rpc.Status, encoded like the request, and close."""
        request, reason = self._request, str(refusal)
        refused = f"{request.method.decode()} {request.target.decode()!a}" if request else "a connection"
        log.warning("refused %s with %d: %s", refused, refusal.status, reason)
        if self._content_type() == _JSON:
            self._answer(refusal.status, json.dumps({"message": reason}).encode())
        else:  # Any has its bytes in field 2, where Status has its message, and needs no further package
            self._answer(refusal.status, AnyMessage(value=reason.encode()).SerializeToString())
        # Closing on unread input resets the connection, and the sender would never see the answer.
        deadline = time.monotonic() + _LINGER_S
        self._socket.shutdown(socket.SHUT_WR)
        self._socket.settimeout(_LINGER_S)
        while time.monotonic() < deadline and self._socket.recv(_RECEIVE_BYTES):
            pass

    def _answer(self, status: HTTPStatus, body: bytes) -> None:
        content_type = _JSON if self._content_type() == _JSON else _PROTOBUF
        headers = [("Content-Type", content_type), ("Content-Length", str(len(body)))]
        if status == HTTPStatus.METHOD_NOT_ALLOWED:
            headers.append(("Allow", "POST"))
        if status != HTTPStatus.OK:
            headers.append(("Connection", "close"))
        self._send(h11.Response(status_code=status, headers=headers, reason=status.phrase))
        if self._request is None or self._request.method != b"HEAD":
            self._send(h11.Data(data=body))
        self._send(h11.EndOfMessage())

    def _send(self, event: h11.Event) -> None:
        self._socket.sendall(self._http.send(event) or b"")

    def _next_event(self) -> object:
        received = b""
        try:
            while (event := self._http.next_event()) is h11.NEED_DATA:
                received = self._socket.recv(_RECEIVE_BYTES)
                self._http.receive_data(received)
        except h11.RemoteProtocolError as error:
            if self._request is None and received.startswith(_TLS_HANDSHAKE):
                reason = (
                    f"the sender speaks TLS, as gRPC does by default, which is not served; {self._use_http}"
                )
            else:
                reason = f"not valid HTTP: {error}"
            raise RefusedRequest(HTTPStatus(error.error_status_hint), reason) from None
        return event

    def _content_type(self) -> str:
        return self._header(b"content-type").partition(";")[0].strip()

    def _header(self, name: bytes) -> str:
        headers = dict(self._request.headers) if self._request else {}
        return headers.get(name, b"").decode("latin-1").lower()
