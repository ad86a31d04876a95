"""The files that acp-runtime's command line writes: `<log>`, `<log>.jsonl` and the views beside them."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any, TextIO

from appalens.ingest.formats.acp.protocol import PlacedLog, Turns
from appalens.ingest.formats.readers import DocumentReader, TextReader
from appalens.ingest.records.model import Fidelity, Origin, Span, SpanEvent
from appalens.ingest.records.rows import Rows

INTERNAL = 1  # the kind of every span, which only the OTLP export states


class LogFileReader(DocumentReader):
    """Log, span and text records. The errors view mixes the first and the last."""

    format = "acp-jsonl"
    fidelity = Fidelity.ROUNDED  # below the OTLP copy of a record, which also has the resource

    def __init__(self, out: Rows) -> None:
        super().__init__(out)
        self._turns = Turns()

    @staticmethod
    def recognises(document: Any, path: Path) -> bool:
        return isinstance(document, dict) and (
            document.get("kind") == "otel_span"
            or (document.get("kind") == "text" and "observedAt" in document)
            or ("hrTime" in document and "eventName" in document)
        )

    def read(self, document: Any) -> None:
        if document.get("kind") == "text":
            self.out.skip(_transcript(self.out.path))  # holds only if the file has nothing else
        elif document.get("kind") == "otel_span":
            self.out.span(_span(document))
        else:
            log = _log(document)
            log.turn_id = self._turns.place(log)
            self.out.log(log)


class TranscriptReader(TextReader):
    format = "acp-transcript"

    @staticmethod
    def recognises(head: str, path: Path) -> bool:
        return head.lstrip().startswith("[runtime] ")

    def read(self, text: TextIO) -> None:
        self.out.skip(_transcript(self.out.path))


def _transcript(path: Path) -> str:
    log = re.sub(r"(\.(text|errors))?\.jsonl.*|\.(gz|zst)$", "", path.name)
    return f"an acp-runtime transcript; its records are in {log}.jsonl"


def _log(record: dict[str, Any]) -> PlacedLog:
    context, scope = record.get("spanContext") or record, record.get("instrumentationScope") or {}
    return PlacedLog(
        trace_id=context.get("traceId"),
        span_id=context.get("spanId"),
        time_ns=_nanoseconds(record["hrTime"]),
        observed_ns=_nanoseconds(record.get("hrTimeObserved")),
        event_name=record["eventName"],
        severity_number=record.get("severityNumber") or 0,
        severity_text=record.get("severityText"),
        body=record.get("body"),
        attributes=record.get("attributes") or {},
        origin=Origin(scope_name=scope.get("name"), scope_version=scope.get("version")),
    )


def _span(record: dict[str, Any]) -> Span:
    status = record.get("status") or {}
    return Span(
        trace_id=record["traceId"],
        span_id=record["spanId"],
        parent_span_id=record.get("parentSpanId"),
        name=record["eventName"],
        kind=INTERNAL,
        start_ns=_nanoseconds(record["startTime"]),
        end_ns=_nanoseconds(record.get("endTime")),
        status_code=status.get("code") or 0,
        status_message=status.get("message"),
        attributes=record.get("attributes") or {},
        events=[
            SpanEvent(
                time_ns=_nanoseconds(e.get("time")), name=e["name"], attributes=e.get("attributes") or {}
            )
            for e in record.get("events") or ()
        ],
        links=[
            {
                "trace_id": link["context"]["traceId"],
                "span_id": link["context"]["spanId"],
                "attributes": link.get("attributes") or {},
            }
            for link in record.get("links") or ()
        ],
        origin=Origin(),
    )


def _nanoseconds(time: Any) -> int | None:
    match time:
        case None:
            return None
        case [int(seconds), int() | float() as nanoseconds]:
            return seconds * 10**9 + round(nanoseconds)
    raise ValueError("a time is not a pair of seconds and nanoseconds")
