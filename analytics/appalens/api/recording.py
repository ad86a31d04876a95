"""Saving OTLP/HTTP requests to files."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from appalens.api.base import Base, StrPath

if TYPE_CHECKING:
    from appalens.recorder.server import Recorder


class Recording(Base):
    def record(
        self, output: StrPath, *, host: str = "127.0.0.1", port: int = 4318, rotate_mb: float = 100
    ) -> Recorder:
        """Start an OTLP/HTTP endpoint that saves requests into the folder `output`, for `ingest` to read.

        It serves in the background until it is closed, and does not touch the store. Its `endpoint` is the
        value for OTEL_EXPORTER_OTLP_ENDPOINT; port 0 takes any free port.
        """
        from appalens.recorder.server import Recorder

        return Recorder(Path(output).expanduser(), host=host, port=port, rotate_mb=rotate_mb)
