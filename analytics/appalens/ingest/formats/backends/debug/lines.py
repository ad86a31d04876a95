"""Finds the exporter's lines inside what the Collector's logger, Docker, journald or kubectl made of them."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

_TIME = r"\d{4}-\d\d-\d\dT[\d:.]++(?:Z|[+-][\d:]++)"
_LEVEL = r"(?:debug|info|warn|error|dpanic|panic|fatal)"
_COLOUR = r"(?:\x1b\[[\d;]*+m)*+"

# What may stand before every line, outermost first. `source` tells interleaved writers apart.
_PREFIXES = (
    rf"{_COLOUR}(?P<source>[\w.-]++) ++\|(?: \x1b\[0m|{_COLOUR}(?: |$))",  # docker compose
    r"\[(?P<source>pod/[^\]\s]++)\](?: |$)",  # kubectl --prefix
    rf"(?:\w{{3}} [ \d]\d [\d:.]++|{_TIME}) (?P<source>\S++ [^\s\[]++\[\d++\]):(?: |$)",  # journald
    rf"{_TIME}(?! ++{_LEVEL}\s)(?: |$)",  # --timestamps; the logger's own time is followed by a level
)
_PREFIX_PATTERNS = [re.compile(prefix) for prefix in _PREFIXES]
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
    source: str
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

    The wrapping is learnt from the exporter's first line and then fixed, so that text inside a record which
    looks like a prefix or like JSON stays as it is.
    """
    prefixes: list[re.Pattern[str]] | None = None
    is_json, source = False, ""
    for number, raw in enumerate(lines, 1):
        text, found, writer = raw.rstrip("\r\n"), [], ""
        for prefix in _PREFIX_PATTERNS if prefixes is None else prefixes:
            if match := prefix.match(text):
                found.append(prefix)
                text, writer = text[match.end() :], writer + (match.groupdict().get("source") or "")
        source = writer or source
        decoded = _from_json(text, number, source) if is_json or prefixes is None else None
        unwrapped = decoded or [_line(text, number, source)]
        if prefixes is None and (_BARE_START.match(first := unwrapped[0].text) or SUMMARY.search(first)):
            prefixes, is_json = found, decoded is not None
        yield from unwrapped


def _line(text: str, number: int, source: str) -> Line:
    stamp = logger[0] if (logger := _LOGGER.match(text)) else ""
    return Line(number, source, text.removeprefix(stamp), bool(stamp), stamp)


def _from_json(text: str, number: int, source: str) -> list[Line] | None:
    """The lines in one line of the logger's JSON encoding, or of Docker's own log file."""
    if not text.startswith("{") or ('"msg"' not in text and '"log"' not in text):
        return None
    try:
        entry = json.loads(text)
    except (ValueError, RecursionError):
        return None
    match entry:
        case {"log": str(inner), "stream": _}:
            inner = inner.rstrip("\r\n")
            return _from_json(inner, number, source) or [_line(inner, number, source)]
        case {"msg": str(message), "level": _}:
            first, *rest = message.split("\n")
            lines = [Line(number, source, line, False) for line in rest]
            return [Line(number, source, first if rest else f"{first} {text}", True), *lines]
    return None
