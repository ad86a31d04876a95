"""Exports that lack what the analyses need. Each is recognised only to say what to export instead."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any, TextIO

from appalens.ingest.formats.backends.loki import LOGCLI_FLAGS
from appalens.ingest.formats.backends.values import first_object
from appalens.ingest.formats.readers import DocumentReader, NotTelemetry, TextReader

_USE_OTLP = "send OTLP to `appalens record`, or write it with a file exporter"
_PYTHON = f"this is the Python SDK's console output, which is not OTLP; {_USE_OTLP}"
_HEAD = 2**16

# All the patterns of a row must occur.
_SIGNS = (
    ((r'"trace_id": ?"0x[0-9a-f]{32}"', r'"kind": ?"SpanKind\.|"severity_number":'), _PYTHON),
    ((r'"resource_metrics": ?\[', r'"data": ?\{\s*"data_points"'), _PYTHON),
    (
        (r"^\{\r?\n  (resource|descriptor|traceId): ", r"^  (traceId|dataPointType|severityNumber): "),
        f"this is the JavaScript SDK's console output, which is not OTLP; {_USE_OTLP}",
    ),
    (
        (r"\A\s*(?:(?:Common labels|Line limit|Total bytes processed): |\d{13}\t\d{4}-)",),
        "this is Grafana's TXT download, which has no labels; download the logs as JSON or CSV",
    ),
    (
        (r"\A\s*\d{4}-\d\d-\d\dT[\d:.]+(?:Z|[+-][\d:]+) \{(?:\}|\w+=\")",),
        f"this is logcli's default output, which rounds times and escapes no line; use {LOGCLI_FLAGS}",
    ),
)


def _advice(head: str) -> str | None:
    for patterns, advice in _SIGNS:
        if all(re.search(pattern, head, re.MULTILINE) for pattern in patterns):
            return advice
    return None


class UnloadableText(TextReader):
    format = "unloadable-text"

    @staticmethod
    def recognises(head: str, path: Path) -> bool:
        return _advice(head[:_HEAD]) is not None

    def read(self, text: TextIO) -> None:
        raise NotTelemetry(_advice(text.read(_HEAD)))


class TempoSearch(DocumentReader):
    format = "tempo-search"

    @staticmethod
    def recognises(document: Any, path: Path) -> bool:
        return isinstance(document, dict) and "traceID" in first_object(document.get("traces"))

    def read(self, document: Any) -> None:
        raise NotTelemetry(
            "this is a Tempo search result, which only summarises traces; "
            "fetch each from /api/v2/traces/ID, or export the logs from Loki"
        )
