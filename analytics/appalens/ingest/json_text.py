"""Finds the JSON documents in a text: one to a line, pretty-printed back to back, or a mix with damage."""

from __future__ import annotations

import json
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from io import BufferedReader
from typing import Any, NamedTuple

from appalens.ingest import limits

_DECODER = json.JSONDecoder()
_FILLER = re.compile(r"[ \t\r\n\0\ufeff]*")  # files that were joined keep their BOMs
_REQUEST = re.compile(r'(?=\{ ?"resource(?:Spans|Logs|Metrics)")')
_BLANK = b" \t\r\n\0"
_NOT_UTF8 = "\x01"  # stands for undecodable bytes, and is valid nowhere in JSON


class Line(NamedTuple):
    number: int
    data: bytes | None  # None where the line is over the limit


class Found(NamedTuple):
    line: int
    document: Any = None
    fault: str | None = None
    source: bytes = b""


class Lines:
    """The lines of a stream that are not blank. `count` is the number of lines passed."""

    def __init__(self, stream: BufferedReader) -> None:
        self._stream, self.count = stream, 0

    def __iter__(self) -> Iterator[Line]:
        stream, blanks = self._stream, 0
        while data := stream.readline(limits.MESSAGE_BYTES + 1):
            self.count += 1
            if len(data) > limits.MESSAGE_BYTES:
                while data and not data.endswith(b"\n"):
                    data = stream.readline(limits.MIB)
                yield Line(self.count, None)
            elif data[0] not in _BLANK or data.strip(_BLANK):
                blanks = 0
                yield Line(self.count, data)
            elif (blanks := blanks + 1) % 64 == 0:  # a long run of blank lines is skipped in bulk
                ahead = stream.peek(1)
                blank = ahead.rfind(b"\n", 0, len(ahead) - len(ahead.lstrip(_BLANK))) + 1
                self.count += stream.read(blank).count(b"\n")


def documents(lines: Iterable[Line], divert: Callable[[Line], bool] = lambda line: False) -> Iterator[Found]:
    """Each document, or the fault in its place. A line that `divert` takes is not parsed here."""
    source = _Source(lines)
    while line := source.next():
        if line.data is None:
            yield Found(line.number, fault=limits.TOO_LARGE)
        elif not divert(line):
            yield from _parse_from(line, source)


class _Source:
    """Lines that can be put back."""

    def __init__(self, lines: Iterable[Line]) -> None:
        self._lines = iter(lines)
        self.returned: deque[Line] = deque()

    def next(self) -> Line | None:
        return self.returned.popleft() if self.returned else next(self._lines, None)

    def more(self, size: int, number: int) -> str:
        """About `size` more bytes of whole lines after line `number`, with blank lines as bare newlines."""
        parts = []
        while size > 0 and (line := self.next()):
            if line.data is None:
                self.returned.appendleft(line)
                break
            parts += [b"\n" * (line.number - number), line.data]
            number, size = line.number + line.data.endswith(b"\n"), size - len(line.data)
        return _text(b"".join(parts))


def _text(data: bytes) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data.decode(errors="replace").replace("\ufffd", _NOT_UTF8)


def _parse_from(line: Line, source: _Source) -> Iterator[Found]:
    """The documents that start on this line, and on the lines that had to be read to finish them."""
    text, number, start = _text(line.data or b""), line.number, 0
    while True:
        at = _FILLER.match(text, start).end()  # type: ignore[union-attr]
        number, start = number + text.count("\n", start, at), at
        if start == len(text):
            return
        try:
            document, end = _DECODER.raw_decode(text, start)
        except json.JSONDecodeError as error:
            text, stop = text[start:], error.pos - start
            start, unfinished = 0, stop == len(text)
            if unfinished and len(text) > limits.MESSAGE_BYTES:
                fault = limits.TOO_LARGE
            elif unfinished and (more := source.more(len(text), number + text.count("\n"))):
                text += more
                continue
            else:
                fault = _fault(error, text, stop)
        except (RecursionError, ValueError) as error:
            text = text[start:]
            fault = "nested too deeply" if isinstance(error, RecursionError) else "a number is too long"
        else:
            yield Found(number, document)
            number, start = number + text.count("\n", start, end), end
            continue
        yield Found(number, fault=fault, source=_recover(text, number, source))
        return


def _fault(error: json.JSONDecodeError, text: str, stop: int) -> str:
    if text[stop : stop + 1] == _NOT_UTF8:
        return "the text is not UTF-8; save it as UTF-8"
    if error.msg.startswith("Unterminated") or not text[stop : stop + 80].strip():
        return "the JSON is cut short"
    return f"not valid JSON ({error.msg.removesuffix(' at').lower()})"


def _recover(text: str, number: int, source: _Source) -> bytes:
    """Give back to `source` all of `text` that may belong to later documents, and return the bad part."""
    first, *later = re.split(r"(?<=\n)", text)
    bad, *glued = _REQUEST.split(first)  # a restarted writer appends a request to half a line
    if not bad:
        bad, *glued = glued
    pieces = [Line(number, piece.encode()) for piece in glued]
    pieces += [Line(number + n, piece.encode()) for n, piece in enumerate(later, 1) if piece.strip()]
    source.returned.extendleft(reversed(pieces))
    if first.strip() in ("{", "[", "[{"):  # pretty-printed: the indented lines and the closer belong to it
        bad = text[: limits.MIB]
        while line := source.next():
            if line.data is None or line.data[:1] not in b" \t}]":
                source.returned.appendleft(line)
                break
            if (rest := line.data.lstrip(b"}]")) != line.data and rest.startswith(b"{"):
                source.returned.appendleft(Line(line.number, rest))
                break
    return bad.encode()
