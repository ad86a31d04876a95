"""Takes off what Docker, Kubernetes, Compose and journald put around each line that a program writes.

A log is split by writer, so that each writer's lines can be read as a file of their own, in any text format.
"""

from __future__ import annotations

import io
import re
from array import array
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import msgspec

from appalens.ingest.files import limits
from appalens.ingest.files.json_text import Lines
from appalens.ingest.files.unwrapping import Stream, stream_of, zstd
from appalens.ingest.formats.readers import OverLimit

_TIME = rb"\d{4}-\d\d-\d\dT[\d:.]++(?:Z|[+-][\d:]++)"
_LEVEL = rb"(?:debug|info|warn|error|dpanic|panic|fatal|TRACE|DEBUG|INFO|WARN|ERROR)"
_PROGRAMS_OWN_TIME = re.compile(rb"%b ++%b\s" % (_TIME, _LEVEL))
_COLOUR = rb"(?:\x1b\[[\d;]*+m)*+"
_SPACE = rb"(?: |(?=\r?$))"
_PREFIXES = (
    rb"%b (?P<writer>stdout|stderr) (?:F|(?P<is_partial>P))%b" % (_TIME, _SPACE),  # Kubernetes
    rb"%b(?P<writer>[\w.-]++) ++\|(?: \x1b\[0m|%b%b)" % (_COLOUR, _COLOUR, _SPACE),  # docker compose
    rb"\[(?P<writer>pod/[^\]\s]++)\]%b" % _SPACE,  # kubectl --prefix
    rb"(?:\w{3} [ \d]\d [\d:.]++|%b) (?P<writer>\S++ [^\s\[]++\[\d++\]):%b" % (_TIME, _SPACE),  # journald
    rb"(?P<writer>)%b%b" % (_TIME, _SPACE),  # --timestamps
)
_BUFFER_BYTES = 8 * limits.MIB


class Piece(NamedTuple):
    writer: str
    text: bytes  # without a line end if the line goes on in the writer's next piece


Envelope = Callable[[bytes], Piece | None]


class _DockerEntry(msgspec.Struct):
    log: str
    stream: str


def _docker(line: bytes) -> Piece | None:
    try:
        entry = msgspec.json.decode(line, type=_DockerEntry)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return None
    return Piece(entry.stream, entry.log.encode())


def _prefixed(prefix: re.Pattern[bytes], line: bytes) -> Piece | None:
    if not (match := prefix.match(line)):
        return None
    text = line[match.end() :]
    if match.lastgroup == "is_partial":
        text = text.removesuffix(b"\n").removesuffix(b"\r")
    return Piece(ascii(match["writer"])[2:-1], text)


_ENVELOPES: list[Envelope] = [_docker, *(partial(_prefixed, re.compile(p)) for p in _PREFIXES)]


def envelope_of(head: bytes) -> Envelope | None:
    """What at least half of the first lines are wrapped in."""
    lines = [line for line in head.split(b"\n") if line.strip()]
    for envelope in _ENVELOPES:
        wrapped = [line for line in lines if envelope(line) and not _PROGRAMS_OWN_TIME.match(line)]
        if wrapped and 2 * len(wrapped) >= len(lines):
            return envelope
    return None


@dataclass
class Writer:
    """The lines of one container or stream. They may hold content, so they wait in memory, compressed."""

    name: str
    is_mid_line: bool = False
    _newest: bytearray = field(default_factory=bytearray)
    _compressed: bytearray = field(default_factory=bytearray)
    _numbers: array[int] = field(default_factory=lambda: array("Q"))  # where in the log each line begins

    def add(self, text: bytes, number: int) -> None:
        if not text:
            return
        lines_begun = text.count(b"\n", 0, -1)
        if not self.is_mid_line:
            lines_begun += 1
        self._numbers.extend([number] * lines_begun)
        self._newest += text
        self.is_mid_line = not text.endswith(b"\n")

    def compress(self) -> None:
        self._compressed += zstd.compress(self._newest, level=1)
        self._newest.clear()

    def stream(self) -> Stream:
        self.compress()
        return stream_of(zstd.ZstdFile(io.BytesIO(self._compressed)).read)

    def line_in_log(self, own_line: int) -> int | None:
        return self._numbers[own_line - 1] if own_line <= len(self._numbers) else None


def split(lines: Lines, envelope: Envelope, stray: Callable[[bytes, int], None]) -> list[Writer]:
    """Sort the lines by their writer. A line with no envelope goes to `stray`."""
    writers: dict[str, Writer] = {}
    buffered = 0
    while line := lines.read():
        number = lines.passed if line.endswith(b"\n") else lines.passed + 1
        if len(line) > limits.MESSAGE_BYTES:
            raise OverLimit(limits.TOO_LARGE)
        if not line.strip():
            continue
        if (piece := envelope(line)) is None:
            stray(line, number)
            # It may have been the middle of a long line, whose ends must not be joined.
            for writer in writers.values():
                if writer.is_mid_line:
                    writer.add(b"\n", number)
            continue
        if piece.writer not in writers:
            if len(writers) == limits.LOG_WRITERS:
                raise OverLimit(f"it has more writers than the limit of {limits.LOG_WRITERS:,}; split it")
            writers[piece.writer] = Writer(piece.writer)
        writers[piece.writer].add(piece.text, number)
        buffered += len(line)
        if buffered > _BUFFER_BYTES:
            buffered = 0
            for writer in writers.values():
                writer.compress()
    return list(writers.values())
