"""Finds the exporter's lines inside what the Collector's logger made of them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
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
    try:
        entry = json_text.loads(text)
    except (ValueError, RecursionError):
        return None
    match entry:
        case {"msg": str(message), "level": _}:
            first, *rest = message.split("\n")
            lines = [Line(number, line, False) for line in rest]
            return [Line(number, first if rest else f"{first} {text}", True), *lines]
    return None
