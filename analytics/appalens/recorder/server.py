"""Serves OTLP/HTTP, and acknowledges a request only once it is on the disk."""

import os
import socket
import threading
from pathlib import Path
from socketserver import BaseRequestHandler, ThreadingTCPServer
from typing import Self

from appalens.errors import UsageError
from appalens.recorder.exchange import Exchange
from appalens.recorder.spool import Spool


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
        return self._server.endpoint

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
        host, port = self.socket.getsockname()[:2]
        if host in ("0.0.0.0", "::"):
            host = socket.gethostname()
        self.endpoint = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


class _Handler(BaseRequestHandler):
    server: _Server

    def handle(self) -> None:
        Exchange(self.request, self.server.spool, self.server.endpoint).serve()
