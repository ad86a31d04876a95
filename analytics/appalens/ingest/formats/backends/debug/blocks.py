"""Takes the logger's additions off the lines, and cuts them into batches of resources, scopes and records.

Strings are not escaped, so an agent's text can hold what looks like the next block. Three things give such
text away: it stands inside a string that is still open; its numbering is wrong, or is repeated by the real
next block; or the batch has more records than its summary line announced. It then stays part of its block.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from appalens.ingest.files import json_text

_TIME = r"\d{4}-\d\d-\d\dT[\d:.]++(?:Z|[+-][\d:]++)"
_LEVEL = r"(?:debug|info|warn|error|dpanic|panic|fatal)"
_LOGGER = re.compile(rf"(?:{_TIME}|[\d.e+]++)\s++{_LEVEL}\s++(?:\S+\.go:\d++\s++)?")
SUMMARY = re.compile(
    r'"resource (?:logs|spans|metrics)": ?\d++,(?: ?"metrics": ?\d++,)? ?"([a-z ]++)": ?(\d{1,12})'
)
_BARE_START = re.compile(r"Resource(?:Log|Spans|Metrics) #\d++\s*+$|(?:LogRecord|Span) #\d++\s*+$")
_COLLECTOR = re.compile(
    r"Resource(?:Log|Spans|Metrics) #0|Starting otelcol|Everything is ready\.|Setting up own telemetry"
)


class Line(NamedTuple):
    number: int
    text: str
    logged: bool  # it begins a message of the Collector's logger
    stamp: str = ""  # the logger's time and level, which stood before `text`


def is_collector_log(head: str) -> bool:
    if head.startswith('{"resource') or '\n{"resource' in head:  # a file exporter that writes to the same log
        return False
    lines = unwrap(head.split("\n"))
    return any(
        bool(_COLLECTOR.match(line.text) or SUMMARY.search(line.text))
        if line.logged
        else _BARE_START.match(line.text)
        for line in lines
    )


def unwrap(lines: Iterable[str]) -> Iterator[Line]:
    """The lines as the exporter wrote them.

    The logger's encoding is learnt from the exporter's first line and then fixed, so that text inside a
    record which looks like JSON stays as it is.
    """
    may_be_json, is_settled = True, False
    for number, raw in enumerate(lines, 1):
        text = raw.rstrip("\r\n")
        decoded = _from_json(text, number) if may_be_json else None
        unwrapped = decoded or [_line(text, number)]
        if not is_settled and (_BARE_START.match(first := unwrapped[0].text) or SUMMARY.search(first)):
            may_be_json, is_settled = decoded is not None, True
        yield from unwrapped


def _line(text: str, number: int) -> Line:
    stamp = logger[0] if (logger := _LOGGER.match(text)) else ""
    return Line(number, text.removeprefix(stamp), bool(stamp), stamp)


def _from_json(text: str, number: int) -> list[Line] | None:
    """The lines in one line of the logger's JSON encoding."""
    if not text.startswith("{") or '"msg"' not in text:
        return None
    match json_text.held_in(text):
        case {"msg": str(message), "level": _}:
            first, *rest = message.split("\n")
            lines = [Line(number, line, False) for line in rest]
            return [Line(number, first if rest else f"{first} {text}", True), *lines]
    return None


HEADER = re.compile(
    r"(Resource(?:Log|Spans|Metrics)|Scope(?:Logs|Spans|Metrics)|LogRecord|Span|Metric"
    r"|(?:Number|Histogram|ExponentialHistogram|Summary)DataPoints) #(\d{1,9})\s*+"
)
# Fields whose text an agent or its user wrote.
FREE_TEXT = re.compile(r"\s*+-> (?:appa\.report\.message|exception\.|acp\.)")
_STRING = re.compile(r"(?:\s*+-> .*?|Body): Str\(")
_TRAILER = re.compile(r'\s++\{"(?:kind|resource|otelcol\.[\w.]++)":')
_COUNTED = {"ResourceLog": "log records", "ResourceSpans": "spans", "ResourceMetrics": "data points"}

Place = tuple[str, int, int]  # a header's signal, depth and number


def _signal(kind: str) -> str:
    return "logs" if "Log" in kind else "spans" if "Span" in kind else "metrics"


@dataclass(eq=False)
class Block:
    kind: str
    numbers: tuple[int, ...]  # its own number, after those of the blocks it lies in
    start: int  # where its header is in the batch's lines; it ends where the next block starts
    has_free_text: bool = False

    @property
    def is_record(self) -> bool:
        return self.kind in ("LogRecord", "Span") or self.kind.endswith("DataPoints")

    def successors(self) -> set[Place]:
        """Each header that can come next: the next at any depth, or the first inside this block."""
        signal = _signal(self.kind)
        return {(signal, depth, n + 1) for depth, n in enumerate((*self.numbers, -1))}


@dataclass
class Batch:
    announced: int | None = None  # the count of records in the summary line
    lines: list[Line] = field(default_factory=list)
    blocks: list[Block] = field(default_factory=list)
    doubtful_from: int | None = None  # the first block that may be forged, where that cannot be settled
    has_trailer: bool = False
    is_cut: bool = False  # it lacks the logger's closing line, which the batches before it have

    def parts(self) -> Iterator[tuple[Block, list[Line]]]:
        ends = [block.start for block in self.blocks[1:]] + [len(self.lines)]
        for block, end in zip(self.blocks, ends, strict=False):
            yield block, self.lines[block.start : end]

    def settle(self) -> None:
        """Turn records beyond the announced count back into text, if only one text can have held them."""
        records = [index for index, block in enumerate(self.blocks) if block.is_record]
        excess = 0 if self.announced is None else len(records) - self.announced
        if excess <= 0:
            return
        # A host is a record whose free text may hold the extra ones.
        hosts = [n for n, index in enumerate(records[:-excess]) if self.blocks[index].has_free_text]
        if len(hosts) == 1:
            del self.blocks[records[hosts[0]] + 1 : records[hosts[0] + excess] + 1]
        elif hosts:
            self.doubtful_from = records[hosts[0]] + 1


class Splitter:
    def __init__(self) -> None:
        self._batch = Batch()
        self._announced: dict[str, list[int]] = {}
        self._hosts: dict[Place, tuple[int, Block]] = {}  # by the header that would follow them
        self._logged = False  # whether batches begin with the logger's time and level
        self._trailed = False  # whether they end with the logger's fields
        self._in_string = self._in_log = self._outside = False

    def feed(self, line: Line) -> Batch | None:
        """Take a line. Gives the batch before it, if it begins a new one."""
        header = HEADER.fullmatch(line.text)
        blocks, done = self._batch.blocks, None
        if self._in_string or (self._in_log and blocks[-1].has_free_text):
            self._append(line)
        elif header:
            if header[1] in _COUNTED and header[2] == "0" and (line.logged or not self._logged):
                done, self._logged = self.close(), line.logged
                counts = self._announced.pop(_COUNTED[header[1]], [])
                self._batch.announced = counts[0] if len(counts) == 1 else None
            self._begin(header[1], int(header[2]), line)
        elif line.logged or _TRAILER.match(line.text):
            self._outside = True
            if not line.logged:
                self._batch.has_trailer = self._trailed = True
            if summary := SUMMARY.search(line.text):
                self._announced.setdefault(summary[1], []).append(int(summary[2]))
        elif blocks and not self._outside:
            self._append(line)
        return done

    def close(self) -> Batch:
        batch, self._batch, self._hosts = self._batch, Batch(), {}
        batch.is_cut = self._trailed and bool(batch.lines) and not batch.has_trailer
        batch.settle()
        return batch

    def _begin(self, kind: str, number: int, line: Line) -> None:
        blocks = self._batch.blocks
        depth = 0 if kind in _COUNTED else 1 if kind.startswith("Scope") else 3 if "Points" in kind else 2
        place, self._outside = (_signal(kind), depth, number), False
        if blocks and place not in blocks[-1].successors():
            index, host = self._hosts.get(place, (0, None))
            if index < len(blocks) and blocks[index] is host:
                del blocks[index + 1 :]
            elif blocks[-1].has_free_text:
                self._append(line)
                return
        around = (*(blocks[-1].numbers if blocks else ()), 0, 0, 0)[:depth]
        blocks.append(Block(kind, (*around, number), len(self._batch.lines)))
        self._batch.lines.append(line)
        self._in_log = kind == "LogRecord"

    def _append(self, line: Line) -> None:
        blocks, text = self._batch.blocks, line.text.rstrip()
        self._batch.lines.append(line)
        self._in_string = (self._in_string or bool(_STRING.match(text))) and not text.endswith(")")
        self._in_log = self._in_log and (self._in_string or not text.startswith("Flags:"))
        if not blocks[-1].has_free_text and (self._in_string or FREE_TEXT.match(text)):
            blocks[-1].has_free_text = True
            self._hosts |= dict.fromkeys(blocks[-1].successors(), (len(blocks) - 1, blocks[-1]))
