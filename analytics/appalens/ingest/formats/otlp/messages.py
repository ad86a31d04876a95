"""Reads whole OTLP messages: in bulk where they are plain, else record by record."""

from __future__ import annotations

import re
from collections.abc import Callable
from importlib import import_module
from typing import Any, NamedTuple

import msgspec
import pyarrow as pa

from appalens.ingest.files import limits
from appalens.ingest.formats.otlp import plain_json, wire
from appalens.ingest.formats.otlp.columns import NotPlain
from appalens.ingest.formats.otlp.documents import OtlpJson, read_request
from appalens.ingest.records.model import Fidelity
from appalens.ingest.records.rows import MALFORMED, Rows

JSON, PROTOBUF = OtlpJson.format, "otlp-proto"
BATCH_BYTES = {JSON: 11 * limits.MIB, PROTOBUF: 3 * limits.MIB}

_OPENING = re.compile(rb'\{ ?"resource(Spans|Logs)"')
_CLASSES = {
    "spans": ("trace", "TracesData"),
    "logs": ("logs", "LogsData"),
    "metrics": ("metrics", "MetricsData"),
}


class _Message(NamedTuple):
    data: bytes
    line: int | None
    offset: int | None


class Messages:
    """Gathers messages into batches. `read_json` reads one JSON message that is not plain."""

    def __init__(self, out: Rows, read_json: Callable[[bytes], None]) -> None:
        self._out, self._read_json = out, read_json
        self._batches: dict[tuple[str, str], list[_Message]] = {}
        self._sizes: dict[tuple[str, str], int] = {}

    def add_json(self, data: bytes, line: int | None, offset: int | None = None) -> bool:
        """Take `data` if it looks like one whole request of spans or logs."""
        opening = _OPENING.match(data)
        if opening and data[-8:].rstrip().endswith(b"]}") and not limits.has_too_many_values(data):
            self._add((JSON, opening[1].decode().lower()), _Message(data, line, offset))
            return True
        return False

    def add_protobuf(self, data: bytes, offset: int) -> None:
        signal = None
        with self._out.record(data):
            is_large = len(data) > 2 * limits.MESSAGE_RECORDS  # a record takes two bytes at least
            if is_large and wire.count_records(data, limits.MESSAGE_RECORDS + 1) > limits.MESSAGE_RECORDS:
                raise ValueError(limits.TOO_MANY_RECORDS)
            signal = wire.signal_of(data)
            self._out.tally.formats.add(PROTOBUF)
        if signal and len(data) > BATCH_BYTES[PROTOBUF]:
            with self._out.record(data):
                self._read_in_pieces(signal, data, offset)
        elif signal:
            self._add((PROTOBUF, signal), _Message(data, None, offset))

    def _read_in_pieces(self, signal: str, data: bytes, offset: int) -> None:
        """Decoded whole, a large message would take thirty times its size in memory."""
        size, schema = BATCH_BYTES[PROTOBUF], _message_class(signal).DESCRIPTOR
        for group in wire.groups(data):
            self._out.new_request()
            for piece in wire.pieces(group, size):
                most = limits.RECORD_FIELDS
                if len(piece) > 2 * size and wire.count_fields(memoryview(piece), schema, most) > most:
                    self._out.reject(f"a record has more fields than the limit of {most:,}", piece)
                elif not self._read_plain(PROTOBUF, signal, [_Message(piece, None, offset)]):
                    self._read_protobuf(signal, piece, is_piece=True)
                    self._out.flush()

    def flush(self) -> None:
        for kind in list(self._batches):
            self._flush(kind)

    def _add(self, kind: tuple[str, str], message: _Message) -> None:
        self._batches.setdefault(kind, []).append(message)
        self._sizes[kind] = self._sizes.get(kind, 0) + len(message.data)
        if self._sizes[kind] >= BATCH_BYTES[kind[0]]:
            self._flush(kind)

    def _flush(self, kind: tuple[str, str]) -> None:
        batch, self._sizes[kind] = self._batches.pop(kind), 0
        if len(batch) > 1 and self._read_plain(*kind, batch):
            return
        for message in batch:
            if not self._read_plain(*kind, [message]):
                self._out.line, self._out.offset = message.line, message.offset
                if kind[0] == JSON:
                    self._read_json(message.data)
                else:
                    self._read_protobuf(kind[1], message.data)
        if sum(len(message.data) for message in batch) >= BATCH_BYTES[kind[0]]:
            self._out.flush()  # a few records can be large

    def _read_plain(self, format: str, signal: str, batch: list[_Message]) -> bool:
        out = self._out
        out.format, out.fidelity = format, Fidelity.EXACT
        if out.hold or signal == "metrics":
            return False
        # The protobuf libraries are imported only when there is protobuf to read.
        decoder: Any = (
            plain_json if format == JSON else import_module("appalens.ingest.formats.otlp.plain_protobuf")
        )
        try:
            table = decoder.decode(signal, [message.data for message in batch], out)
        except (NotPlain, msgspec.MsgspecError, pa.ArrowException, *MALFORMED):
            return False
        out.table(signal, table)
        return True

    def _read_protobuf(self, signal: str, data: bytes, *, is_piece: bool = False) -> None:
        from google.protobuf.json_format import MessageToDict
        from google.protobuf.message import DecodeError

        try:
            request = MessageToDict(_message_class(signal).FromString(data), use_integers_for_enums=True)
        except DecodeError:
            self._out.reject("the protobuf message is corrupt, or nested too deeply", data)
        else:
            read_request(request, self._out, is_piece=is_piece)


def _message_class(signal: str) -> Any:
    package, name = _CLASSES[signal]
    return getattr(import_module(f"opentelemetry.proto.{package}.v1.{package}_pb2"), name)
