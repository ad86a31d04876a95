"""Recognises a file by its content and hands its records to the right readers."""

from __future__ import annotations

import io
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from appalens.errors import CutShort
from appalens.ingest.files import container_logs, frames, json_text, limits, sqlite_file, unwrapping
from appalens.ingest.files.unwrapping import Allowance, Stream, Unwrapped, head_of
from appalens.ingest.formats.acp.files import LogFileReader, TranscriptReader
from appalens.ingest.formats.appa.eventlog.database import DatabaseCompanion, EventLogDatabase
from appalens.ingest.formats.appa.eventlog.postgres import PsqlExport, TableDump
from appalens.ingest.formats.appa.stderr import StderrLog
from appalens.ingest.formats.appa.yell import YellReport
from appalens.ingest.formats.awp.audit import AuditReader
from appalens.ingest.formats.awp.runs import RunFileReader, RunRecordReader
from appalens.ingest.formats.backends import grafana, jaeger, loki, prometheus, signoz, unloadable, zipkin
from appalens.ingest.formats.backends.clickhouse.parquet import ClickHouseParquet
from appalens.ingest.formats.backends.clickhouse.table_rows import ClickHouseCsv, ClickHouseJson
from appalens.ingest.formats.backends.debug.reader import DebugText
from appalens.ingest.formats.claude_code.transcripts import ClaudeCodeTranscript
from appalens.ingest.formats.export import ExportFile
from appalens.ingest.formats.json_documents import JsonDocuments
from appalens.ingest.formats.otlp.documents import OtlpJson
from appalens.ingest.formats.readers import (
    DocumentReader,
    FileReader,
    NotTelemetry,
    OverLimit,
    TextReader,
    Unread,
    Unrecognised,
)
from appalens.ingest.records import mentions
from appalens.ingest.records.rows import Rows
from appalens.ingest.records.tally import Tally

# Readers are asked in this order.
FILE_READERS: list[type[FileReader]] = [
    ExportFile,
    EventLogDatabase,
    DatabaseCompanion,
    ClaudeCodeTranscript,
    ClickHouseParquet,
]
TEXT_READERS: list[type[TextReader]] = [
    *(StderrLog, PsqlExport),
    TranscriptReader,
    *(AuditReader, RunFileReader),
    *(ClickHouseCsv, signoz.SigNozLogsCsv, grafana.GrafanaLogsCsv),
    *(prometheus.PrometheusText, DebugText, unloadable.UnloadableText),
]
DOCUMENT_READERS: list[type[DocumentReader]] = [
    OtlpJson,
    *(TableDump, YellReport),
    LogFileReader,
    RunRecordReader,
    *(loki.Logcli, loki.LokiStreams, grafana.GrafanaLogsJson, signoz.SigNozLogsJson, ClickHouseJson),
    *(jaeger.Jaeger, zipkin.Zipkin, prometheus.PrometheusQueryResult, unloadable.TempoSearch),
]

_MOST_ENVELOPES = 3  # around one line
_DUCKDB, _DUCKDB_MARK_AT = b"DUCK", 8


def read(source: Unwrapped, out: Rows, file: Path | None = None, envelopes: int = 0) -> int:
    """Read a file into `out` and return its number of lines.

    Raises `Unread` if the file mentions APPA's records but gives none. `file` is its place on disk, if it has
    one. `envelopes` is the number of container prefixes that were already removed from its lines.
    """
    if head_of(source.stream).startswith(_DUCKDB, _DUCKDB_MARK_AT):
        raise Unrecognised("it is a DuckDB database; give a store with --db")
    reading = _FileReading(source, out, file, envelopes)
    try:
        reading.read()
    except NotTelemetry as refusal:
        if isinstance(refusal, Unread) or not reading.names_appas_records():
            raise
        advice = f"; {mentions.EXPORT_INSTEAD}" if isinstance(refusal, Unrecognised) else ""
        raise Unread(f"{mentions.HELD}, but {refusal}{advice}") from None
    if not out.tally.handled and reading.is_text and reading.names_appas_records():
        reason = out.tally.skipped or f"none can be read as {out.format}"
        raise Unread(f"{mentions.HELD}, but gives none ({reason}); {mentions.EXPORT_INSTEAD}")
    return reading.lines


class _FileReading:
    def __init__(self, source: Unwrapped, out: Rows, file: Path | None, envelopes: int) -> None:
        self.source, self.out, self.file, self.envelopes, self.lines = source, out, file, envelopes, 0
        self.documents = JsonDocuments(out, DOCUMENT_READERS, among_other_lines=envelopes > 0)
        self.watch = mentions.Watch()
        self.is_text = False  # then all of it passes the watch

    def read(self) -> None:
        source, out = self.source, self.out
        head = head_of(source.stream)
        if kind := next((kind for kind in FILE_READERS if kind.recognises(head, out.path)), None):
            with out.record():
                kind(out).read(self.file if self.file and not source.start else self.held_in_memory())
        elif frames.frame_length(head):
            self.read_frames(frames.length_frames(source.stream, source.start))
        elif frames.is_raw_protobuf(head):
            self.read_frames(frames.resource_groups(source.stream, source.start))
        else:
            self.read_text(source.stream)
        out.flush()
        if source.damage and not (out.tally.rejects and out.tally.rejects[-1].is_cut_short):
            out.line, out.offset = (self.lines + 1, None) if self.lines else (None, 0)
            out.reject(source.damage)
        if out.tally.formats:
            out.tally.skipped = None  # a reader passed over some records, but others loaded
        elif not (out.tally.skipped or out.tally.rejects):
            out.skip("it holds no records" if head.strip() else "the file is empty")

    def names_appas_records(self) -> bool:
        """Reads what is left of the file, as far as it takes to tell."""
        while not self.watch.seen and (block := self.source.stream.read(limits.MIB)):
            if not self.is_text:
                self.watch.look_at(block)
        return self.watch.seen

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
        out, messages = self.out, self.documents.messages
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
        self.documents.finish()

    def read_text(self, stream: Stream) -> None:
        out = self.out
        unwrapping.tap(stream, self.watch.look_at)
        self.is_text, head = True, unwrapping.head_text(stream)
        if kind := next((kind for kind in TEXT_READERS if kind.recognises(head, out.path)), None):
            with out.record():
                reader = kind(out)
                reader.read(unwrapping.text_from(self.source.with_bounded_lines()))
                self.lines = reader.lines
                if not out.tally.skipped and not out.tally.rejected:
                    out.tally.formats.add(out.format)
        elif self.envelopes < _MOST_ENVELOPES and (envelope := container_logs.envelope_of(head_of(stream))):
            self.read_container_log(envelope)
        else:
            self.lines = self.documents.read_text(self.source, head)

    def read_container_log(self, envelope: container_logs.Envelope) -> None:
        out = self.out

        def stray(line: bytes, number: int) -> None:
            out.line = number
            if line.startswith(b'{"log"'):
                out.reject(CutShort("the line of Docker's log is corrupt or cut short"), line)
            else:
                out.passed_over(str(line))

        lines = json_text.Lines(self.source.with_bounded_lines())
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
