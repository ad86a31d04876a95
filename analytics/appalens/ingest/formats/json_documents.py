"""Hands each JSON document of a file to the reader that knows its shape."""

from __future__ import annotations

import io
from collections.abc import Sequence
from typing import Any

from appalens.ingest.files import json_text
from appalens.ingest.formats.otlp.documents import OtlpJson
from appalens.ingest.formats.otlp.messages import Messages
from appalens.ingest.formats.readers import DocumentReader, NotTelemetry, OverLimit
from appalens.ingest.records.rows import Rows

UNKNOWN_JSON = "JSON of no shape that appalens reads"


class JsonDocuments:
    def __init__(self, out: Rows, kinds: Sequence[type[DocumentReader]], *, among_other_lines: bool) -> None:
        """`among_other_lines` is for a program's log, in which a line that is no record is no fault."""
        self.messages = Messages(out, self.read_message)
        self.refusal: NotTelemetry | None = None
        self.readers: dict[type[DocumentReader], DocumentReader] = {}
        self._out, self._kinds, self._among_other_lines = out, kinds, among_other_lines
        self._rejected_at: tuple[int | None, int | None] | None = None

    def read_message(self, data: bytes) -> None:
        for found in json_text.documents(json_text.Lines(io.BytesIO(data))):
            self.read(found)

    def read(self, found: json_text.Found) -> None:
        if found.fault:
            is_log_line = found.source and not found.source.startswith(b'{"resource')
            if self._among_other_lines and is_log_line:
                self._out.passed_over(str(found.source))
            else:
                self._reject_once(found.fault, found.source)
        elif found.document not in ({}, []):  # an export request with nothing in it
            with self._out.record(found.document):
                self._dispatch(found.document)

    def finish(self) -> None:
        self.messages.flush()
        for reader in self.readers.values():
            with self._out.record():
                reader.label_rows()
                reader.finish()

    def _reject_once(self, reason: str, source: Any) -> None:
        """The rest of a cut line can fall apart into many pieces of JSON, but it is one record."""
        place = (self._out.line, self._out.offset)
        if place != self._rejected_at:
            self._rejected_at = place
            self._out.reject(reason, source)

    def _dispatch(self, document: Any) -> None:
        out = self._out
        if kind := next((kind for kind in self._kinds if kind.recognises(document, out.path)), None):
            self._read_with(kind, document)
        elif isinstance(document, list) and all(OtlpJson.recognises(item, out.path) for item in document):
            for request in document:  # as `jq --slurp` leaves them
                self._dispatch(request)
        elif self._among_other_lines:
            out.passed_over(str(document))
        else:
            self._reject_once(UNKNOWN_JSON, document)

    def _read_with(self, kind: type[DocumentReader], document: Any) -> None:
        out = self._out
        if kind not in self.readers:
            self.readers[kind] = kind(out)
        try:
            self.readers[kind].label_rows()
            self.readers[kind].read(document)
        except OverLimit:
            raise
        except NotTelemetry as refusal:  # the file's other documents may still load
            self.refusal = self.refusal or refusal
            out.reject(str(refusal), document)
        else:
            if not out.tally.skipped:
                out.tally.formats.add(out.format)
