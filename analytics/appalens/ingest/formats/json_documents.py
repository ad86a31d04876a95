"""Hands each JSON document of a file to the reader that knows its shape.

A text that no other reader knows ends up here, so this also says what it is if it gives no record.
"""

from __future__ import annotations

import csv
import io
import re
from collections import Counter
from collections.abc import Sequence
from itertools import islice
from typing import Any

from appalens.ingest.files import json_text, limits
from appalens.ingest.files.unwrapping import Unwrapped
from appalens.ingest.formats.otlp.documents import OtlpJson
from appalens.ingest.formats.otlp.messages import Messages
from appalens.ingest.formats.readers import DocumentReader, NotTelemetry, OverLimit, Unrecognised
from appalens.ingest.records.rows import Rows
from appalens.ingest.records.tally import Reject

_UNKNOWN_JSON = "JSON of no shape that appalens reads"
_STARTS_AS_JSON = re.compile(r"\s*+[\[{]")
_OTLP = re.compile(r'\s*\{\s*"resource_?(spans|logs|metrics)', re.IGNORECASE)
# Keys by which a back end's JSON is known even where it does not parse.
_EXPORT = re.compile(
    r'\s*+[\[{].*?"(?:(?:trace(?:Id|ID)|resultType|resourceSpans|appa_event_name)"\s*:|openappa\.yell\.)',
    re.DOTALL,
)
_ROWS_COMPARED = 20


class JsonDocuments:
    def __init__(self, out: Rows, kinds: Sequence[type[DocumentReader]], *, among_other_lines: bool) -> None:
        """`among_other_lines` is for a program's log, in which a line that is no record is no fault."""
        self.messages = Messages(out, self.read_message)
        self._refusal: NotTelemetry | None = None
        self._readers: dict[type[DocumentReader], DocumentReader] = {}
        self._out, self._kinds, self._among_other_lines = out, kinds, among_other_lines
        self._rejected_at: tuple[int | None, int | None] | None = None

    def read_text(self, source: Unwrapped, head: str) -> int:
        """Read a whole file, which begins with `head`, and return its number of lines."""
        # A rotated file can begin with the rest of a line, so the first line need not be JSON.
        if head.strip() and not (_STARTS_AS_JSON.match(head) or "\n{" in head or '":' in head):
            raise _unrecognised(head)
        tally, lines = self._out.tally, json_text.Lines(source.stream)
        for found in json_text.documents(lines, self.messages.add_json):
            self._out.line, self._out.offset = found.line, None
            self._read(found)
            if not tally.formats and tally.rejected >= limits.UNKNOWN_RECORDS:
                self.messages.flush()
                if not tally.formats:
                    break
        self.finish()
        if tally.rejects and not (tally.formats or self._readers or source.damage):
            _refuse_unless_damaged(head, tally.rejects[0])
        return lines.passed

    def read_message(self, data: bytes) -> None:
        for found in json_text.documents(json_text.Lines(io.BytesIO(data))):
            self._read(found)

    def finish(self) -> None:
        """Raises the first refusal of a document, if no other document gave a record."""
        self.messages.flush()
        for reader in self._readers.values():
            with self._out.record():
                reader.label_rows()
                reader.finish()
        if self._refusal and not (self._out.tally.formats or self._out.tally.skipped):
            raise self._refusal

    def _read(self, found: json_text.Found) -> None:
        if found.fault:
            is_log_line = found.source and not found.source.startswith(b'{"resource')
            if self._among_other_lines and is_log_line:
                self._out.passed_over(str(found.source))
            else:
                self._reject_once(found.fault, found.source)
        elif found.document not in ({}, []):  # an export request with nothing in it
            with self._out.record(found.document):
                self._dispatch(found.document)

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
            self._reject_once(_UNKNOWN_JSON, document)

    def _read_with(self, kind: type[DocumentReader], document: Any) -> None:
        out = self._out
        if kind not in self._readers:
            self._readers[kind] = kind(out)
        try:
            self._readers[kind].label_rows()
            self._readers[kind].read(document)
        except OverLimit:
            raise
        except NotTelemetry as refusal:  # the file's other documents may still load
            self._refusal = self._refusal or refusal
            out.reject(str(refusal), document)
        else:
            if not out.tally.skipped:
                out.tally.formats.add(out.format)


def _refuse_unless_damaged(head: str, first: Reject) -> None:
    """Every record of the file was rejected. That is damaged telemetry, or else a file of another kind."""
    if _OTLP.match(head) or first.reason == limits.TOO_LARGE:
        return
    if _EXPORT.match(head) and first.reason != _UNKNOWN_JSON:
        return
    appearance = _appearance(head)
    if first.is_cut_short and appearance in ("JSON", "text"):
        return
    if appearance == "JSON":
        raise Unrecognised(f"line {first.line} is {first.reason}")
    raise _unrecognised(head)


def _unrecognised(head: str) -> Unrecognised:
    return Unrecognised(f"it seems to be {_appearance(head)}, in no format that appalens reads")


def _appearance(head: str) -> str:
    if "\0" in head:
        return "binary data"
    if _STARTS_AS_JSON.match(head):
        return "JSON"
    return "CSV" if any(_is_table(head, separator) for separator in ",;\t") else "text"


def _is_table(head: str, separator: str) -> bool:
    rows = csv.reader(io.StringIO(head, newline=""), delimiter=separator)
    widths = Counter(len(row) for row in islice(rows, _ROWS_COMPARED) if row)
    return any(width > 1 and count > max(widths.total() // 2, 1) for width, count in widths.items())
