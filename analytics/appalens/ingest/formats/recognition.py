"""Recognises a file by its content and hands its records to the right readers."""

from __future__ import annotations

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

from appalens.errors import CutShort
from appalens.ingest.files import container_logs, frames, json_text, limits, sqlite_file, unwrapping
from appalens.ingest.files.unwrapping import (
    Allowance,
    Stream,
    Unwrapped,
    head_of,
    head_text,
    stream_of,
    text_from,
)
from appalens.ingest.formats import backends
from appalens.ingest.formats.acp.files import LogFileReader, TranscriptReader
from appalens.ingest.formats.appa.eventlog.database import DatabaseCompanion, EventLogDatabase
from appalens.ingest.formats.appa.eventlog.postgres import PsqlExport, TableDump
from appalens.ingest.formats.appa.stderr import StderrLog
from appalens.ingest.formats.appa.yell import YellReport
from appalens.ingest.formats.awp.audit import AuditReader
from appalens.ingest.formats.awp.runs import RunFileReader, RunRecordReader
from appalens.ingest.formats.claude_code.transcripts import ClaudeCodeTranscript
from appalens.ingest.formats.export import ExportFile
from appalens.ingest.formats.json_documents import UNKNOWN_JSON, JsonDocuments
from appalens.ingest.formats.otlp.documents import OtlpJson
from appalens.ingest.formats.readers import (
    DocumentReader,
    FileReader,
    NotTelemetry,
    OverLimit,
    Reader,
    TextReader,
    Unread,
    Unrecognised,
)
from appalens.ingest.records import mentions
from appalens.ingest.records.rows import Rows
from appalens.ingest.records.tally import Tally

# Readers of one kind are asked in this order.
READERS: list[type[Reader]] = [
    OtlpJson,
    ExportFile,
    *(EventLogDatabase, DatabaseCompanion, StderrLog, PsqlExport, TableDump, YellReport),
    *(LogFileReader, TranscriptReader),
    *(AuditReader, RunFileReader, RunRecordReader),
    ClaudeCodeTranscript,
    *backends.READERS,
]
FILE_READERS = [reader for reader in READERS if issubclass(reader, FileReader)]
TEXT_READERS = [reader for reader in READERS if issubclass(reader, TextReader)]
DOCUMENT_READERS = [reader for reader in READERS if issubclass(reader, DocumentReader)]

EMPTY = "the file is empty"
_MOST_ENVELOPES = 3  # around one line
_DUCKDB, _DUCKDB_MARK_AT = b"DUCK", 8
_OTLP = re.compile(r'\s*\{\s*"resource_?(spans|logs|metrics)', re.IGNORECASE)
# Keys by which a back end's JSON is known even where it does not parse.
_EXPORT = re.compile(
    r'\s*+[\[{].*?"(?:(?:trace(?:Id|ID)|resultType|resourceSpans|appa_event_name)"\s*:|openappa\.yell\.)',
    re.DOTALL,
)

_BY_MARK = {"PAR1": "Parquet", "SQLite format 3": "an SQLite database", "ARROW1": "an Arrow file"}
_ROWS_COMPARED = 20


def read(source: Unwrapped, out: Rows, file: Path | None = None, envelopes: int = 0) -> int:
    """Read a file into `out` and return its number of lines.

    Raises `Unread` if the file mentions APPA's records but gives none. `file` is its place on disk, if it has
    one. `envelopes` is the number of container prefixes that were already removed from its lines.
    """
    reading = _FileReading(source, out, file, envelopes)
    try:
        with suppress(_NothingReadable):
            reading.read()
    except Unread:
        raise
    except Unrecognised as refusal:
        if reading.names_appas_records():
            raise Unread(f"{mentions.HELD}, but {refusal}; {mentions.EXPORT_INSTEAD}") from None
        raise
    except NotTelemetry as refusal:
        if reading.names_appas_records():
            raise Unread(f"{mentions.HELD}, but {refusal}") from None
        raise
    out.flush()
    if not out.tally.handled and reading.is_text and reading.names_appas_records():
        reason = out.tally.skipped or f"none can be read as {out.format}"
        raise Unread(f"{mentions.HELD}, but gives none ({reason}); {mentions.EXPORT_INSTEAD}")
    return reading.lines


class _NothingReadable(Exception):
    """The file looks like telemetry, but all its records were rejected."""


class _FileReading:
    def __init__(self, source: Unwrapped, out: Rows, file: Path | None, envelopes: int) -> None:
        self.source, self.out, self.file, self.envelopes, self.lines = source, out, file, envelopes, 0
        self.documents = JsonDocuments(out, DOCUMENT_READERS, among_other_lines=envelopes > 0)
        self.watch = mentions.Watch()
        self.head = ""
        self.is_text = False
        self.is_telemetry = False  # it looks like telemetry, even if no record can be read
        self.is_export = False  # it has a back end's keys, which counts only if its JSON is damaged

    def read(self) -> None:
        source, out = self.source, self.out
        head = head_of(source.stream)
        if kind := next((kind for kind in FILE_READERS if kind.recognises(head, out.path)), None):
            self.read_file(kind)
        elif head.startswith(_DUCKDB, _DUCKDB_MARK_AT):
            source.stream = stream_of(lambda size: b"")  # so that it is not searched for APPA's names
            raise Unrecognised("it is a DuckDB database; give a store with --db")
        elif frames.frame_length(head):
            self.read_frames(frames.length_frames(source.stream, source.start))
        elif frames.is_raw_protobuf(head):
            self.read_frames(frames.resource_groups(source.stream, source.start))
        else:
            self.read_text()
        self.documents.finish()
        out.flush()
        if source.damage and not (out.tally.rejects and out.tally.rejects[-1].is_cut_short):
            out.line, out.offset = (self.lines + 1, None) if self.lines else (None, 0)
            out.reject(source.damage)
        if not out.tally.formats and not out.tally.skipped:
            if out.tally.rejects:
                self.give_up()
            out.skip(EMPTY if not self.head.strip() else "it holds no records")

    def names_appas_records(self) -> bool:
        """Reads what is left of the file, as far as it takes to tell."""
        while not self.watch.seen and (block := self.source.stream.read(limits.MIB)):
            if not self.is_text:
                self.watch.look_at(block)
        return self.watch.seen

    def give_up_if_hopeless(self) -> None:
        if not self.out.tally.formats and self.out.tally.rejected >= limits.UNKNOWN_RECORDS:
            self.documents.messages.flush()
            if not self.out.tally.formats:
                self.give_up()

    def give_up(self) -> None:
        """No record could be read. Raises an error that says whether the file is damaged, or no telemetry."""
        first = self.out.tally.rejects[0]
        if self.documents.refusal:
            raise self.documents.refusal
        if self.is_telemetry or self.documents.readers or (self.is_export and first.reason != UNKNOWN_JSON):
            raise _NothingReadable
        if self.source.damage or first.reason == limits.TOO_LARGE:
            raise _NothingReadable
        if _appearance(self.head) not in ("JSON", "text"):
            raise self.unrecognised()
        if first.is_cut_short:
            raise _NothingReadable
        if not _starts_as_json(self.head):
            raise self.unrecognised()
        raise Unrecognised(f"line {first.line} is {first.reason}" if first.line else first.reason)

    def unrecognised(self) -> Unrecognised:
        return Unrecognised(f"it seems to be {_appearance(self.head)}, in no format that appalens reads")

    def read_file(self, kind: type[FileReader]) -> None:
        self.is_telemetry = True
        with self.out.record():
            reader = kind(self.out)
            reader.label_rows()
            reader.read(self.file if self.file and not self.source.start else self.held_in_memory())

    def held_in_memory(self) -> bytes:
        """The whole file. It may hold content that must never reach the disk, so no copy is written."""
        unwrapping.tap(self.source.stream, self.watch.look_at)
        data = self.source.stream.read()
        if data.startswith(sqlite_file.MAGIC) and (wal := sqlite_file.find_wal(self.out.path, Path.exists)):
            with wal.open("rb") as file:
                newest = Unwrapped.of_file(file)
                data = sqlite_file.with_wal(data, newest.stream.read())
            if newest.damage:
                raise Unread(f"{wal.name} has its newest records, but {newest.damage}")
        return data

    def read_frames(self, found: Iterable[frames.Frame]) -> None:
        out, messages, self.is_telemetry = self.out, self.documents.messages, True
        for offset, data, fault in found:
            out.line, out.offset = None, offset
            if not fault and (layer := unwrapping.decompressor(io.BytesIO(data), data)):
                try:
                    data = layer.read(limits.MESSAGE_BYTES + 1)
                except unwrapping.DAMAGE:
                    fault = "the compressed message is corrupt"
                self.source.allowance.spend(len(data))
                fault = limits.TOO_LARGE if len(data) > limits.MESSAGE_BYTES else fault
            if fault:
                out.reject(fault, data)
            elif not data.startswith(b"{"):
                messages.add_protobuf(data, offset)
            elif not messages.add_json(data, None, offset):
                self.documents.read_message(data)

    def read_text(self) -> None:
        stream = self.source.stream
        unwrapping.tap(stream, self.watch.look_at)
        self.is_text, self.head = True, head_text(stream)
        if kind := next((kind for kind in TEXT_READERS if kind.recognises(self.head, self.out.path)), None):
            self.read_with(kind, stream)
        elif self.envelopes < _MOST_ENVELOPES and (envelope := container_logs.envelope_of(head_of(stream))):
            self.read_container_log(stream, envelope)
        else:
            self.read_json(stream)

    def read_json(self, stream: Stream) -> None:
        head = self.head
        # A rotated file can begin with the rest of a line, so the first line need not be JSON.
        if head.strip() and not (_starts_as_json(head) or "\n{" in head or '":' in head):
            raise self.unrecognised()
        self.is_telemetry, self.is_export = bool(_OTLP.match(head)), bool(_EXPORT.match(head))
        lines = json_text.Lines(stream)
        for found in json_text.documents(lines, self.documents.messages.add_json):
            self.out.line, self.out.offset = found.line, None
            self.documents.read(found)
            self.give_up_if_hopeless()
        self.lines = lines.passed

    def read_with(self, kind: type[TextReader], stream: Stream) -> None:
        self.is_telemetry = True
        with self.out.record():
            reader = kind(self.out)
            reader.label_rows()
            reader.read(text_from(unwrapping.with_bounded_lines(stream, self.source.allowance)))
            self.lines = reader.lines
            if not self.out.tally.skipped and not self.out.tally.rejected:
                self.out.tally.formats.add(self.out.format)

    def read_container_log(self, stream: Stream, envelope: container_logs.Envelope) -> None:
        out = self.out

        def stray(line: bytes, number: int) -> None:
            out.line = number
            if line.startswith(b'{"log"'):
                out.reject(CutShort("the line of Docker's log is corrupt or cut short"), line)
            else:
                out.passed_over(str(line))

        self.is_telemetry = True
        lines = json_text.Lines(unwrapping.with_bounded_lines(stream, self.source.allowance))
        refusals: list[tuple[container_logs.Writer, NotTelemetry]] = []
        for writer in container_logs.split(lines, envelope, stray):
            if refusal := self.read_writer(writer):
                refusals.append((writer, refusal))
        self.lines = lines.passed
        missed = [(writer, refusal) for writer, refusal in refusals if isinstance(refusal, Unread)]
        if not out.tally.formats and not out.tally.rejected:
            known = [refusal for _, refusal in missed + refusals if not isinstance(refusal, Unrecognised)]
            raise known[0] if known else Unrecognised("it is a container's log with no telemetry")
        for writer, refusal in missed:
            out.line = writer.line_in_log(1)
            out.reject(f"the output of {writer.name} was not read: {refusal}")

    def read_writer(self, writer: container_logs.Writer) -> NotTelemetry | None:
        """Read one writer's lines as a file of their own. Gives the refusal, if they are refused."""
        whole, own = self.out.tally, Tally()
        self.out.tally = own
        self.out.new_request()
        refusal = None
        try:
            source = Unwrapped(writer.stream(), Allowance(self.source.allowance.size))
            read(source, self.out, envelopes=self.envelopes + 1)
        except OverLimit:
            raise
        except NotTelemetry as error:
            refusal = error
        finally:
            self.out.tally = whole
        if own.formats or not refusal:
            own.rejects = [replace(r, line=r.line and writer.line_in_log(r.line)) for r in own.rejects]
            whole.extend(own)
        return refusal


def _starts_as_json(head: str) -> bool:
    return head.lstrip().startswith(("{", "["))


def _appearance(head: str) -> str:
    """What to call a file that begins with `head`."""
    for mark, name in _BY_MARK.items():
        if head.startswith(mark):
            return name
    if "\0" in head:
        return "binary data"
    if _starts_as_json(head):
        return "JSON"
    return "CSV" if any(_is_table(head, separator) for separator in ",;\t") else "text"


def _is_table(head: str, separator: str) -> bool:
    rows = csv.reader(io.StringIO(head, newline=""), delimiter=separator)
    widths = Counter(len(row) for row in islice(rows, _ROWS_COMPARED) if row)
    return any(width > 1 and count > max(widths.total() // 2, 1) for width, count in widths.items())
