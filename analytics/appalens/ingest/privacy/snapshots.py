"""Redacts the diagnostic snapshots of APPA's reports, which arrive in chunks that may cut a secret in two."""

from __future__ import annotations

from collections import defaultdict
from typing import Any

from appalens.ingest.privacy.redaction import Redactor
from appalens.ingest.records.identity import CHUNK_INDEX
from appalens.ingest.records.model import Attributes

CHUNK = "appa.report.chunk"
COUNT = "appa.report.chunk.count"
BYTES = "appa.report.bytes"

Row = dict[str, Any]


class Snapshots:
    """Under redaction a chunk is stored without its text, until its file has shown the whole snapshot."""

    def __init__(self, redactor: Redactor) -> None:
        self._redactor = redactor
        self._waiting: defaultdict[Any, dict[Any, tuple[str, Row]]] = defaultdict(dict)

    def completed(self, original: Attributes, row: Row) -> list[Row]:
        """Given a log's attributes as read and its row as stored, the rows that supersede a snapshot's."""
        if CHUNK not in original:
            return []
        report = original.get("appa.report.id")
        seen = self._waiting[report]
        seen[original.get(CHUNK_INDEX)] = original[CHUNK] or "", row
        chunks = [seen[str(index)] for index in range(len(seen)) if str(index) in seen]
        if original.get(COUNT) != str(len(chunks)):
            return []
        text = "".join(chunk for chunk, _ in chunks)
        if original.get(BYTES) != str(_size(text)):
            return []
        del self._waiting[report]
        text = self._redactor.document(text, CHUNK)
        rows = []
        for index, (_, stored) in enumerate(chunks):
            start, end = (len(text) * edge // len(chunks) for edge in (index, index + 1))
            other = stored["other"] | {CHUNK: text[start:end], BYTES: str(_size(text))}
            rows.append(stored | {"other": other, "fidelity": stored["fidelity"] + 1})
        return rows


def _size(text: str) -> int:
    return len(text.encode())
