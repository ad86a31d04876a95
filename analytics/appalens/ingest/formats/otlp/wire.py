"""Just enough of protobuf's wire format to tell which signal a message holds, and to cut it into pieces.

The library cannot do either. The three signals share their outer layout, so one often parses without error
as another, and a message that is parsed whole takes many times its size in memory.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from google.protobuf.descriptor import Descriptor

VARINT, FIXED64, BYTES, FIXED32 = 0, 1, 2, 5
_OLD_SCOPE_GROUP = 1000

_LOG_FIELDS = {(1, FIXED64), (11, FIXED64), (2, VARINT), (8, FIXED32)}
_SPAN_FIELDS = {(7, FIXED64), (8, FIXED64), (6, VARINT), (16, FIXED32), (15, BYTES)}
_METRIC_DATA = {5, 7, 9, 10, 11}


def varint(data: bytes | memoryview, at: int) -> tuple[int, int]:
    """The number at `at`, and the position after it."""
    value = 0
    for shift in range(0, 70, 7):
        byte = data[at]
        value, at = value | (byte & 0x7F) << shift, at + 1
        if byte < 0x80:
            return value, at
    raise ValueError("not protobuf")


def _field_at(data: bytes | memoryview, at: int) -> tuple[int, int, int, int]:
    """The number and wire type of the field at `at`, and where its value starts and ends."""
    try:
        tag, at = varint(data, at)
        kind = tag & 7
        if kind == BYTES:
            size, at = varint(data, at)
        else:
            size = varint(data, at)[1] - at if kind == VARINT else {FIXED64: 8, FIXED32: 4}[kind]
    except LookupError:
        raise ValueError("not protobuf") from None
    return tag >> 3, kind, at, at + size


def field_length(head: bytes) -> int | None:
    """The size of the field that `head` starts with, its tag included. None if it starts with no field."""
    try:
        number, _, _, end = _field_at(head, 0)
    except ValueError:
        return None
    return end if number else None


def count_records(message: bytes, most: int) -> int:
    """The number of records in a request, counted no further than `most`."""
    return sum(1 for _ in islice(_records(message), most))


def _records(request: bytes) -> Iterator[memoryview]:
    for group in groups(request):
        for scope in _inside(group, 2):
            yield from _inside(scope, 2)


def count_fields(message: memoryview, schema: Descriptor, most: int) -> int:
    """The number of fields at all depths, counted no further than just past `most`."""
    count = 0
    for number, kind, data in fields(message):
        count += 1
        field = schema.fields_by_number.get(number)
        if kind == BYTES and field and field.message_type:
            count += count_fields(data, field.message_type, most - count)
        if count > most:
            break
    return count


def groups(request: bytes) -> Iterator[memoryview]:
    return _inside(memoryview(request), 1)


def pieces(group: memoryview, size: int) -> Iterator[bytes]:
    """A resource group as several requests of about `size` bytes. A larger record gets one of its own."""
    resource = b"".join(_field(1, data) for data in _inside(group, 1))
    for scoped in _inside(group, 2):
        scope = b"".join(_field(1, data) for data in _inside(scoped, 1))
        for records in _runs(_inside(scoped, 2), size):
            yield _field(1, resource + _field(2, scope + records))


def _runs(records: Iterator[memoryview], size: int) -> Iterator[bytes]:
    run = bytearray()
    for record in records:
        if run and len(run) + len(record) > size:
            yield bytes(run)
            run.clear()
        run += _field(2, record)
    if run:
        yield bytes(run)


def _field(number: int, data: bytes | memoryview) -> bytes:
    header, length = bytearray([number << 3 | BYTES]), len(data)
    while length >= 0x80:
        header.append(length & 0x7F | 0x80)
        length >>= 7
    return bytes([*header, length]) + data


def fields(data: memoryview) -> Iterator[tuple[int, int, memoryview]]:
    """The number, wire type and bytes of each field of a message."""
    at = 0
    while at < len(data):
        number, kind, start, at = _field_at(data, at)
        if at > len(data):
            raise ValueError("a protobuf field runs past the end of its message")
        yield number, kind, data[start:at]


def signal_of(message: bytes) -> str | None:
    """spans, logs or metrics, by the first record that settles it; None if there is no record."""
    undecided = False
    for record in _records(message):
        if signal := _signal_of_record(record):
            return signal
        undecided = True
    if undecided:
        raise ValueError("cannot tell whether the protobuf holds spans, logs or metrics")
    return None


def _inside(message: memoryview, wanted: int) -> Iterator[memoryview]:
    for number, kind, data in fields(message):
        if number == _OLD_SCOPE_GROUP:
            raise ValueError("protobuf from before OTLP 0.19; export it again, or as JSON")
        if number == wanted and kind == BYTES:
            yield data


def _signal_of_record(record: memoryview) -> str | None:
    sizes = {(number, kind): len(data) for number, kind, data in fields(record)}
    if _LOG_FIELDS & sizes.keys() or (sizes and (1, BYTES) not in sizes and not _SPAN_FIELDS & sizes.keys()):
        return "logs"
    if _SPAN_FIELDS & sizes.keys() or (sizes.get((1, BYTES)), sizes.get((2, BYTES))) == (16, 8):
        return "spans"
    return "metrics" if any(number in _METRIC_DATA for number, _ in sizes) else None
