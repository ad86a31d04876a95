"""Loki's query results and push bodies, and the JSON Lines of logcli."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from appalens.ingest.formats.backends.entries import LogEntryReader
from appalens.ingest.formats.backends.values import RowLimit, epoch_ns, first_object, iso_ns
from appalens.ingest.formats.readers import DocumentReader, NotTelemetry

LOGCLI_FLAGS = "--output=jsonl --include-common-labels --limit=0"


class LokiStreams(LogEntryReader, DocumentReader):
    format = "loki-json"
    all_labels = "query again without a keep or drop stage"

    @staticmethod
    def recognises(document: Any, path: Path) -> bool:
        match document:
            case {"data": {"resultType": "streams"}}:
                return True
            case {"streams": streams}:
                return {"stream", "values"} <= first_object(streams).keys()
        return False

    def read(self, document: Any) -> None:
        pushed, before = "streams" in document, self.count
        self.out.new_request()
        for stream in document["streams"] if pushed else document["data"]["result"] or ():
            with self.out.record(stream):
                for entry in stream["values"]:
                    with self.out.record(entry):
                        time, line, *metadata = entry
                        labels = dict(stream.get("stream") or {})
                        if metadata:
                            labels |= _own_labels(metadata[0])
                        self.add_loki(epoch_ns(time), line, labels)
        if not pushed:
            fix = f"query shorter periods, or use logcli with {LOGCLI_FLAGS}"
            RowLimit(100, "entries", fix).warn_if_reached(self.out, self.count - before)


def _own_labels(item: dict[str, Any] | None) -> dict[str, Any]:
    """An entry's own labels: flat in a push body, and by category in a query result."""
    labels = dict(item or {})
    for category in ("parsed", "structuredMetadata"):
        if isinstance(labels.get(category), dict):
            labels.update(labels.pop(category))
    return labels


class Logcli(LogEntryReader, DocumentReader):
    format = "logcli-jsonl"
    all_labels = "logcli drops the labels that entries share unless it is given --include-common-labels"
    limit = RowLimit(30, "entries", "run logcli with --limit=0")

    @staticmethod
    def recognises(document: Any, path: Path) -> bool:
        match document:
            case {"line": str(), "timestamp": str(), **rest}:
                return not rest or isinstance(rest.get("labels", ""), dict | None)
        return False

    def read(self, document: Any) -> None:
        if "labels" not in document and not self.count:
            raise NotTelemetry(
                "this is logcli output without labels, which hold all the facts; "
                f"leave out --no-labels and use {LOGCLI_FLAGS}"
            )
        self.add_loki(iso_ns(document["timestamp"]), document["line"], document["labels"] or {})
