"""Finds the JSON documents in a text: one to a line, pretty-printed back to back, or a mix with damage."""

from __future__ import annotations

import io
import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, BinaryIO, NamedTuple

from appalens.errors import CutShort
from appalens.ingest.files import limits

_DECODER = json.JSONDecoder()
_NOT_FILLER = re.compile(r"[^ \t\r\n\0]")
_NOT_BLANK = re.compile(rb"[^ \t\r\n\0]")
_NOT_INDENTED = re.compile(rb"\n[}\]]?(?=[^ \t\r\n}\],])")  # where a pretty-printed document has ended
_REQUEST = re.compile(rb'(?=\{ ?"resource(?:Spans|Logs|Metrics)")')
_NOT_UTF8 = re.compile("[\udc80-\udcff]")  # what `_text` makes of bytes that are not UTF-8
_SAVE_AS_UTF8 = "the text is not UTF-8; save it as UTF-8"
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
# An escaped backslash and a whole surrogate pair are matched too, so that neither is taken for a half.
_ESCAPE = re.compile(r"\\\\ | \\ud[89ab]..\\ud[c-f].. | (?P<half>\\ud[89a-f][0-9a-f]{2})", re.I | re.VERBOSE)


class Found(NamedTuple):
    line: int
    document: Any = None
    fault: str | None = None
    source: bytes = b""


class Lines:
    """A stream that counts its lines, and takes back what was read too early."""

    def __init__(self, stream: BinaryIO) -> None:
        self._streams, self.passed = [stream], 0

    def read(self, size: int = 0) -> bytes:
        """`size` bytes and the rest of their line, which is cut once it is over the limit."""
        while not (data := self._read(self._streams[-1], size)) and len(self._streams) > 1:
            self._streams.pop()
        self.passed += data.count(b"\n") if size else data.endswith(b"\n")
        return data

    def unread(self, data: bytes) -> None:
        self._streams.append(io.BytesIO(data))
        self.passed -= data.count(b"\n")

    def skip_to(self, find: Callable[[bytes], int | None]) -> None:
        """Drop whole blocks of lines, up to the position that `find` gives in one."""
        size = 256
        while data := self.read(size := min(2 * size, limits.MIB)):
            if (at := find(data)) is not None:
                return self.unread(data[at:])

    @staticmethod
    def _read(stream: BinaryIO, size: int) -> bytes:
        return stream.read(size) + stream.readline(limits.MESSAGE_BYTES + 1)


def documents(lines: Lines, divert: Callable[[bytes, int], bool] | None = None) -> Iterator[Found]:
    """Each document, or the fault in its place. A line that `divert` takes is not parsed here."""
    while True:
        number = lines.passed + 1
        if not (line := lines.read()):
            return
        if not _NOT_BLANK.search(line):
            lines.skip_to(lambda data: (found := _NOT_BLANK.search(data)) and found.start())
        elif len(line) > limits.MESSAGE_BYTES or limits.has_too_many_values(line):
            while line and not line.endswith(b"\n"):
                line = lines.read()
            yield Found(number, fault=limits.TOO_LARGE)
        elif divert and divert(line, number):
            continue
        elif len(line) > limits.WIDE_MESSAGE_BYTES and _is_wide(line):
            yield Found(number, fault=limits.TOO_WIDE)
        else:
            yield from _parse(_text(line), number, lines)


def _is_wide(data: bytes) -> bool:
    """Whether UTF-8 text holds a character past U+FFFF."""
    return any(first_byte in data for first_byte in range(0xF0, 0xF5))


def loads(text: str, **options: Any) -> Any:
    """`json.loads` for JSON that a record holds as text."""
    return json.loads(_without_half_characters(text), **options)


def held_in(text: str | None) -> Any:
    """The JSON object or array that is the whole of `text`. None for any other text, or one cut short."""
    if text and text.lstrip().startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            return loads(text)
    return None


def _without_half_characters(text: str) -> str:
    """JavaScript can cut an emoji in two when it shortens a text. The half that is left becomes U+FFFD."""
    if not _SURROGATE.search(text):
        return text
    return _ESCAPE.sub(lambda escape: r"\ufffd" if escape["half"] else escape[0], text)


def _text(data: bytes) -> str:
    return _without_half_characters(data.decode(errors="surrogateescape"))


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def _parse(text: str, number: int, lines: Lines) -> Iterator[Found]:
    """The documents that start on this line, and on the lines that had to be read to finish them."""
    start = 0
    while True:
        if not (value := _NOT_FILLER.search(text, start)):
            return
        number, start = number + text.count("\n", start, value.start()), value.start()
        try:
            document, end = _DECODER.raw_decode(text, start)
        except json.JSONDecodeError as error:
            text, stop, start = text[start:], error.pos - start, 0
            if stop == len(text) > limits.MESSAGE_BYTES:
                fault = limits.TOO_LARGE
            elif stop == len(text) and (more := lines.read(min(3 * stop, limits.MESSAGE_BYTES + 1 - stop))):
                text += _text(more)  # the text grows fourfold each time, so few parses are wasted
                if not limits.has_too_many_values(_bytes(text)):
                    continue
                fault = limits.TOO_LARGE
            else:
                fault = _fault(error, text, stop)
        except (RecursionError, ValueError) as error:
            text = text[start:]
            fault = "nested too deeply" if isinstance(error, RecursionError) else "a number is too long"
        else:
            if text.isascii() or not _NOT_UTF8.search(text, start, end):
                yield Found(number, document)
            else:
                yield Found(number, fault=_SAVE_AS_UTF8, source=_bytes(text[start:end]))
            number, start = number + text.count("\n", start, end), end
            continue
        yield Found(number, fault=fault, source=_recover(_bytes(text), lines))
        return


def _fault(error: json.JSONDecodeError, text: str, stop: int) -> str:
    if _NOT_UTF8.match(text, stop):
        return _SAVE_AS_UTF8
    if error.msg.startswith("Unterminated") or not text[stop : stop + 80].strip():
        return CutShort("the JSON is cut short")
    if error.msg == "Expecting value" and not text[stop].isprintable():
        return f"not valid JSON (it has the invisible character U+{ord(text[stop]):04X}, as joined files may)"
    return f"not valid JSON ({error.msg.removesuffix(' at').lower()})"


def _recover(data: bytes, lines: Lines) -> bytes:
    """After a syntax error: return the damaged part of `data`, and put the rest back into `lines`."""
    end = data.find(b"\n") + 1 or len(data)
    lines.unread(data[end:])
    if data[:end].strip() in (b"{", b"[", b"[{"):  # pretty-printed: the indented lines belong to it
        lines.skip_to(lambda block: (found := _NOT_INDENTED.search(b"\n" + block)) and found.end() - 1)
        return data[: limits.MIB]
    bad, *glued = filter(None, _REQUEST.split(data[:end]))  # a restarted writer appends to half a line
    for request in reversed(glued):
        lines.unread(request)
    return bad
