"""Finds the messages in binary files: the Collector's length frames, and raw protobuf bodies."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

from appalens.errors import CutShort
from appalens.ingest.files import limits
from appalens.ingest.formats.otlp.wire import field_length, varint
from appalens.ingest.records import mentions

GZIP, ZSTD = b"\x1f\x8b", b"\x28\xb5\x2f\xfd"
LOOKAHEAD = 32  # enough to judge a header
_GROUPS_CHECKED = 100

_CANDIDATE = re.compile(rb'(?=[\x00-\x10]...(?:\x28\xb5\x2f\xfd|\n[^\n]..|\{"res))', re.DOTALL)


class Frame(NamedTuple):
    offset: int
    data: bytes
    fault: str | None = None


def frame_length(head: bytes) -> int | None:
    """The length in a 4-byte frame header, if what follows it starts like a message of that length."""
    length, body = int.from_bytes(head[:4], "big"), head[4:]
    if not length or not body or head[0] >= 0x20 or not head[:4].strip():
        return None
    if body.startswith((ZSTD, GZIP, b'{"res')):
        return length
    if _group_length(head):  # these four bytes begin a request with no frame around it
        return None
    group = _group_length(_after_unknown_fields(body))
    return length if group and group <= length else None


def is_raw_protobuf(head: bytes) -> bool:
    """A body starts with a newline byte, as text may; but text never holds the tag of a scope group."""
    return _group_length(_after_unknown_fields(head[:LOOKAHEAD])) is not None and b"\x12" in head


def _unknown_length(head: bytes) -> int | None:
    """The size of the field that `head` starts with, if it is one that a later OTLP may add to a request."""
    return None if head.startswith(b"\n") else field_length(head)


def _after_unknown_fields(head: bytes) -> bytes:
    while length := _unknown_length(head):
        head = head[length:]
    return head


def _group_length(head: bytes) -> int | None:
    """The size of the resource group that `head` starts with, its tag and length included."""
    try:
        length, start = varint(head, 1)
        return start + length if head[0] == 0x0A and (not length or head[start] in b"\x0a\x12\x1a") else None
    except (IndexError, ValueError):
        return None


def length_frames(stream: BinaryIO, offset: int) -> Iterator[Frame]:
    """Each framed message. After damage, reading goes on at the next header that looks sound."""
    data = stream.read(LOOKAHEAD)
    while data:
        length = frame_length(data)
        if data.startswith(bytes(4)):  # empty messages
            data += stream.read(limits.MIB if len(data) < limits.MIB else 0)
            used = (len(data) - len(data.lstrip(b"\0"))) // 4 * 4
        elif length is None or length > limits.MESSAGE_BYTES:
            reason = limits.TOO_LARGE if length else "not a length frame"
            yield Frame(offset, data[:LOOKAHEAD], reason)
            while (found := _next_header(data, len(data) - LOOKAHEAD)) is None:
                if not (more := stream.read(limits.MIB)):
                    return
                dropped = max(len(data) - LOOKAHEAD - 1, 0)
                data, offset = data[dropped:] + more, offset + dropped
            used = found
        else:
            used = 4 + length
            data += stream.read(max(used + LOOKAHEAD - len(data), 0))
            after = data[used : used + LOOKAHEAD]
            followed = len(data) == used or frame_length(after) or after.startswith(bytes(4))
            # A writer that was killed and restarted appends a new frame to half of one.
            glued = None if followed else _next_header(data, min(used, len(data)))
            if glued is None and len(data) >= used:
                yield Frame(offset, data[4:used])
            else:
                used = glued or len(data)
                yield Frame(offset, data[:used], CutShort("the message is cut short"))
        data, offset = data[used:], offset + used
        data += stream.read(max(LOOKAHEAD - len(data), 0))


def _next_header(data: bytes, end: int) -> int | None:
    for match in _CANDIDATE.finditer(data, 1):
        at = match.start()
        if at >= end:
            break
        length = frame_length(data[at : at + LOOKAHEAD]) or 0
        if 0 < length <= limits.MESSAGE_BYTES and _holds_groups(data, at + 4, at + 4 + length):
            return at
    return None


def _holds_groups(data: bytes, at: int, end: int) -> bool:
    """Whether `at` to `end` looks like a whole request. A field inside one can look like a frame header."""
    if data[at] != 0x0A:
        return True
    for _ in range(_GROUPS_CHECKED):
        if at >= end or at + LOOKAHEAD > len(data):
            break
        head = data[at : at + LOOKAHEAD]
        if not (group := _group_length(head) or _unknown_length(head)):
            return False
        at += group
    return at <= end


def resource_groups(stream: BinaryIO, offset: int) -> Iterator[Frame]:
    """Each resource group of a raw body, itself a valid body. Bodies may be joined end to end."""
    data = stream.read(LOOKAHEAD)
    while data:
        length = _group_length(data)
        if length is None and data[:2] in (b"\n\n", b"\n"):  # bodies joined with newlines
            length = 1
        elif (unknown := _unknown_length(data)) and unknown <= limits.MIB:
            length = unknown
            data += stream.read(max(length - len(data), 0))
            if len(data) < length or mentions.speaks_of_records(data[:length]):
                yield Frame(offset, data[:length], "not OTLP protobuf from here on")
                return
        elif length is None or length > limits.MESSAGE_BYTES:
            yield Frame(offset, data, limits.TOO_LARGE if length else "not OTLP protobuf from here on")
            return
        else:
            data += stream.read(max(length - len(data), 0))
            yield Frame(
                offset, data[:length], CutShort("the message is cut short") if len(data) < length else None
            )
        data, offset = data[length:], offset + length
        data += stream.read(max(LOOKAHEAD - len(data), 0))
