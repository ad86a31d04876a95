"""Recognises a file by its content and hands its records to the right readers."""

from __future__ import annotations

import io
import re
import shutil
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from appalens.ingest.files import frames, json_text, limits, unwrapping
from appalens.ingest.files.unwrapping import Stream, Unwrapped, head_of, stream_of
from appalens.ingest.formats import backends
from appalens.ingest.formats.otlp.documents import OtlpJson
from appalens.ingest.formats.otlp.messages import Messages
from appalens.ingest.formats.readers import (
    DocumentReader,
    FileReader,
    NotTelemetry,
    OverLimit,
    Reader,
    TextReader,
    Unrecognised,
)
from appalens.ingest.producers import PRODUCERS
from appalens.ingest.records.rows import Rows

# Readers of one kind are asked in this order.
READERS = [OtlpJson, *(reader for producer in PRODUCERS for reader in producer.readers()), *backends.READERS]
FILE_READERS = [reader for reader in READERS if issubclass(reader, FileReader)]
TEXT_READERS = [reader for reader in READERS if issubclass(reader, TextReader)]
DOCUMENT_READERS = [reader for reader in READERS if issubclass(reader, DocumentReader)]

EMPTY = "the file is empty"
_UNKNOWN_JSON = "JSON of no shape that appalens reads"
_OTLP = re.compile(r'\s*\{\s*"resource_?(spans|logs|metrics)', re.IGNORECASE)
# Keys by which a back end's JSON is known even where it does not parse.
_EXPORT = re.compile(
    r'\s*+[\[{].*?"(?:(?:trace(?:Id|ID)|resultType|resourceSpans|appa_event_name)"\s*:|openappa\.yell\.)',
    re.DOTALL,
)
_ARCHIVES = {b"PK\x03\x04": 0, b"ustar\0": 257, b"ustar  \0": 257, b"BZh": 0, b"\xfd7zXZ": 0}

AnyReader = TypeVar("AnyReader", bound=Reader)


def read(stream: Stream, size: int, out: Rows, file: Path | None = None) -> int:
    """Read a file of `size` bytes into `out`, and give the number of lines in it."""
    reading = _Reading(Unwrapped(stream, size), out, file)
    with suppress(_NothingReadable):
        reading.read()
    out.flush()
    return reading.lines


class _NothingReadable(Exception):
    """The file looks like telemetry, but it has only rejections to show."""


class _Reading:
    def __init__(self, source: Unwrapped, out: Rows, file: Path | None) -> None:
        self.file = None if source.layers else file
        self.source, self.out, self.lines = source, out, 0
        self.messages = Messages(out, self.read_json_message)
        self.readers: dict[type[DocumentReader], DocumentReader] = {}
        self.refusal: NotTelemetry | None = None
        self.rejected_at: tuple[int | None, int | None] | None = None
        self.is_telemetry = False  # by its looks, whether or not any record can be read
        self.is_export = False  # the same, but only if its JSON is damaged

    def read(self) -> None:
        source, out = self.source, self.out
        head = head_of(source.stream)
        if kind := next((kind for kind in FILE_READERS if kind.recognises(head, out.path)), None):
            self.read_file(kind)
        elif frames.frame_length(head):
            self.read_frames(frames.length_frames(source.stream, source.start))
        elif frames.is_raw_protobuf(head):
            self.read_frames(frames.resource_groups(source.stream, source.start))
        elif any(head.startswith(magic, at) for magic, at in _ARCHIVES.items()):
            raise NotTelemetry("it is an archive; unpack it and give the folder")
        else:
            self.read_text()
        self.messages.flush()
        for reader in self.readers.values():
            with out.record():
                self.use(reader).finish()
        out.flush()
        if source.damage and not (out.tally.rejects and out.tally.rejects[-1].reason.endswith("cut short")):
            out.line, out.offset = self.lines + 1 if self.lines else None, None if self.lines else 0
            out.reject(source.damage)
        if not out.tally.formats and not out.tally.skipped:
            if out.tally.rejects:
                self.give_up()
            out.skip(EMPTY)

    def give_up(self) -> None:
        first = self.out.tally.rejects[0]
        place = f"line {first.line}: " if first.line else f"offset {first.offset}: " if first.offset else ""
        if self.refusal:
            raise self.refusal
        if self.is_telemetry or (self.is_export and first.reason != _UNKNOWN_JSON):
            raise _NothingReadable
        if self.source.damage or first.reason.endswith(("cut short", limits.TOO_LARGE)):
            raise _NothingReadable
        raise Unrecognised(place + first.reason)

    def use(self, reader: AnyReader) -> AnyReader:
        self.out.format, self.out.fidelity = reader.format, reader.fidelity
        self.is_telemetry = True
        return reader

    def read_file(self, kind: type[FileReader]) -> None:
        with tempfile.TemporaryDirectory() as folder, self.out.record():
            file = self.file or Path(folder, "copy")
            if not self.file:
                with file.open("wb") as copy:
                    shutil.copyfileobj(self.source.stream, copy)
            self.use(kind(self.out)).read(file)

    def read_frames(self, found: Iterable[frames.Frame]) -> None:
        out, self.is_telemetry = self.out, True
        for offset, data, fault in found:
            out.line, out.offset = None, offset
            if not fault and (layer := unwrapping.decompressor(io.BytesIO(data), data)):
                try:
                    data = layer.read(limits.MESSAGE_BYTES + 1)
                except unwrapping.DAMAGE:
                    fault = "the compressed message is corrupt"
                self.source.expanded(len(data))
                fault = limits.TOO_LARGE if len(data) > limits.MESSAGE_BYTES else fault
            if fault:
                out.reject(fault, data)
            elif not data.startswith(b"{"):
                self.messages.add_protobuf(data, offset)
            elif not self.messages.add_json(data, None, offset):
                self.read_json_message(data)

    def read_text(self) -> None:
        self.source.as_utf8()
        stream = self.source.stream
        head = head_of(stream).decode(errors="replace")
        for kind in TEXT_READERS:
            if kind.recognises(head, self.out.path):
                return self.read_with(kind, stream)
        # A rotated file can begin with the rest of a line, so the first line need not be JSON.
        if head.strip() and not (head.lstrip().startswith(("{", "[")) or "\n{" in head or '":' in head):
            raise Unrecognised("its content is in no format that appalens reads")
        self.is_telemetry, self.is_export = bool(_OTLP.match(head)), bool(_EXPORT.match(head))
        lines = json_text.Lines(stream)
        for found in json_text.documents(lines, self.messages.add_json):
            self.out.line, self.out.offset = found.line, None
            self.read_document(found)
        self.lines = lines.passed

    def read_with(self, kind: type[TextReader], stream: Stream) -> None:
        unbroken = 0

        def pull(size: int) -> bytes:
            nonlocal unbroken
            data = stream.read(size)
            unbroken = len(data) - data.rfind(b"\n") if b"\n" in data else unbroken + len(data)
            if unbroken > limits.MESSAGE_BYTES:
                raise OverLimit(limits.TOO_LARGE)
            return data

        with self.out.record():
            text = io.TextIOWrapper(stream_of(pull), "utf-8", errors="replace", newline="")
            self.use(kind(self.out)).read(text)
            if not self.out.tally.skipped and not self.out.tally.rejected:
                self.out.tally.formats.add(self.out.format)

    def read_json_message(self, data: bytes) -> None:
        for found in json_text.documents(json_text.Lines(io.BytesIO(data))):
            self.read_document(found)

    def read_document(self, found: json_text.Found) -> None:
        out = self.out
        if found.fault:
            self.reject_once(found.fault, found.source)
        elif found.document in ({}, []):  # an export request with nothing in it
            return
        else:
            with out.record(found.document):
                self.dispatch(found.document)
        if not out.tally.formats and out.tally.rejected >= limits.UNKNOWN_RECORDS:
            self.messages.flush()
            if not out.tally.formats:
                self.give_up()

    def reject_once(self, reason: str, source: Any) -> None:
        """The rest of a cut line can fall apart into many pieces of JSON, but it is one record."""
        place = (self.out.line, self.out.offset)
        if place != self.rejected_at:
            self.rejected_at = place
            self.out.reject(reason, source)

    def dispatch(self, document: Any) -> None:
        out = self.out
        kind = next((kind for kind in DOCUMENT_READERS if kind.recognises(document, out.path)), None)
        if kind is None:
            if isinstance(document, list) and all(OtlpJson.recognises(item, out.path) for item in document):
                for request in document:  # as `jq --slurp` leaves them
                    self.dispatch(request)
            else:
                self.reject_once(_UNKNOWN_JSON, document)
            return
        if kind not in self.readers:
            self.readers[kind] = kind(out)
        try:
            self.use(self.readers[kind]).read(document)
        except NotTelemetry as refusal:  # one such document does not condemn a file that holds others
            self.refusal = self.refusal or refusal
            out.reject(str(refusal), document)
        else:
            if not out.tally.skipped:
                out.tally.formats.add(out.format)
