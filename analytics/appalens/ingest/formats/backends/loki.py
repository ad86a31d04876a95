"""Loki's query results and push bodies, and the JSON Lines of logcli."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from appalens.ingest.formats.backends.entries import LogEntries
from appalens.ingest.formats.backends.values import epoch_ns, first_object, iso_ns, warn_if_cut
from appalens.ingest.formats.readers import DocumentReader, NotTelemetry
from appalens.ingest.records.model import Fidelity
from appalens.ingest.records.rows import Rows

LOGCLI_FLAGS = "--output=jsonl --include-common-labels --limit=0"


class LokiStreams(DocumentReader):
    format = "loki-json"
    fidelity = Fidelity.TEXT

    def __init__(self, out: Rows) -> None:
        super().__init__(out)
        self._entries = LogEntries(out, "query again without a keep or drop stage")

    @staticmethod
    def recognises(document: Any, path: Path) -> bool:
        match document:
            case {"data": {"resultType": "streams"}}:
                return True
            case {"streams": streams}:
                return {"stream", "values"} <= first_object(streams).keys()
        return False

    def read(self, document: Any) -> None:
        pushed, before = "streams" in document, self._entries.count
        self.out.new_request()
        for stream in document["streams"] if pushed else document["data"]["result"] or ():
            with self.out.record(stream):
                for entry in stream["values"]:
                    with self.out.record(entry):
                        time, line, *metadata = entry
                        labels = dict(stream.get("stream") or {})
                        if metadata:
                            labels |= _own_labels(metadata[0])
                        self._entries.add_loki(epoch_ns(time), line, labels)
        if not pushed:
            fix = f"query shorter periods, or use logcli with {LOGCLI_FLAGS}"
            warn_if_cut(self.out, self._entries.count - before, "entries", fix, default=100)

    def finish(self) -> None:
        self._entries.finish()


def _own_labels(item: dict[str, Any] | None) -> dict[str, Any]:
    """An entry's own labels: flat in a push body, and by category in a query result."""
    labels = dict(item or {})
    for category in ("parsed", "structuredMetadata"):
        if isinstance(labels.get(category), dict):
            labels.update(labels.pop(category))
    return labels


class Logcli(DocumentReader):
    format = "logcli-jsonl"
    fidelity = Fidelity.TEXT

    def __init__(self, out: Rows) -> None:
        super().__init__(out)
        fix = "logcli drops the labels that entries share unless it is given --include-common-labels"
        self._entries = LogEntries(out, fix)

    @staticmethod
    def recognises(document: Any, path: Path) -> bool:
        match document:
            case {"line": str(), "timestamp": str(), **rest}:
                return not rest or isinstance(rest.get("labels", ""), dict | None)
        return False

    def read(self, document: Any) -> None:
        if "labels" not in document and not self._entries.count:
            raise NotTelemetry(
                "this is logcli output without labels, which hold all the facts; "
                f"leave out --no-labels and use {LOGCLI_FLAGS}"
            )
        self._entries.add_loki(iso_ns(document["timestamp"]), document["line"], document["labels"] or {})

    def finish(self) -> None:
        self._entries.finish()
        warn_if_cut(self.out, self._entries.count, "entries", "run logcli with --limit=0", default=30)
