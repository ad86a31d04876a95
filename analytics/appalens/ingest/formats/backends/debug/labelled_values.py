"""Reads the `label: value` lines of one block, joining the strings that span several lines."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from appalens.ingest.files import json_text
from appalens.ingest.formats.backends.debug.blocks import FREE_TEXT, HEADER
from appalens.ingest.records.model import Attributes

_TYPES: dict[str, Callable[[str], Any]] = {
    "Str": str,
    "Int": int,
    "Double": float,
    "Bool": lambda text: text == "true",
    "Bytes": str,
    "Slice": lambda text: json_text.loads(text or "null"),
    "Map": lambda text: json_text.loads(text or "null"),
    "Empty": lambda text: None,
}
_VALUE = re.compile(rf"(?:\s*+-> (?P<key>.*?)|Body): (?P<type>{'|'.join(_TYPES)})\(")
_PART = re.compile(r"(SpanEvent|SpanLink|Exemplar) #\d++\s*+")
_HEADING = re.compile(r"\s*+(?:-> )?(?:[A-Za-z ]*[Aa]ttributes::?|Events:|Links:|Exemplars:|Descriptor:)\s*+")
_AFTER_ATTRIBUTE = re.compile(
    r"(?:Trace ID|StartTimestamp|Resource entity refs):"
    r"|(?:Events:|Links:|(?:SpanEvent|SpanLink|Exemplar) #\d++)\s*+$"
)
_AFTER_BODY = re.compile(r"Attributes:\s*+$|Trace ID:")
# Attributes that no record has after its free text.
_FOREIGN = re.compile(r"\s*+-> appa\.(?!report\.(?:id|source):|trajectory\.root:)")
# The lines of a log that come after its texts. For these the last is the real one, for all others the first.
_LOG_TAIL = ("Trace ID", "Span ID", "Flags")


@dataclass
class Fields:
    kind: str
    labelled: dict[str, str] = field(default_factory=dict)
    attributes: Attributes = field(default_factory=dict)
    body: Any = None
    lines: list[str] = field(default_factory=list)  # all but the attributes and the body
    parts: list[Fields] = field(default_factory=list)  # events, links and exemplars


def imitations(lines: list[str]) -> list[int]:
    """Where the lines of a block hold the header of another, or an event after an agent's report."""
    report = next(
        (index for index, line in enumerate(lines) if "-> appa.report.message:" in line), len(lines)
    )
    return [
        index
        for index, line in enumerate(lines)
        if HEADER.fullmatch(line) or (index > report and _PART.fullmatch(line))
    ]


def read_fields(kind: str, lines: list[str]) -> Fields:
    """`lines` are the block's, after its header."""
    block = current = Fields(kind)
    imitated, index, in_attributes = imitations(lines), 0, False
    while index < len(lines):
        line = lines[index]
        value = _VALUE.match(line)
        if value and (in_attributes or value["key"] is None):
            end = index
            if value["type"] == "Str":
                is_host = FREE_TEXT.match(line) or not line.rstrip().endswith(")")
                if is_host and imitated and imitated[-1] > index:
                    end = _past_imitation(lines, imitated[-1])
                end = _string_end(lines, end, value["key"] is None)
            text = "\n".join([line[value.end() :], *lines[index + 1 : end + 1]]).rstrip()
            if not text.endswith(")"):
                raise ValueError("the record ends in the middle of a value")
            _set(current, value["key"], _TYPES[value["type"]](text[:-1]))
            index = end
        elif kind != "LogRecord" and (part := _PART.fullmatch(line)):
            current, in_attributes = Fields(part[1]), False
            block.parts.append(current)
        elif _HEADING.fullmatch(line):
            in_attributes = "ttributes" in line
        else:
            label, _, text = line.lstrip().removeprefix("-> ").partition(":")
            label = label.strip()
            if label not in current.labelled or (kind == "LogRecord" and label in _LOG_TAIL):
                current.labelled[label] = text.strip()
            current.lines.append(line)
        index += 1
    return block


def _set(fields: Fields, key: str | None, value: Any) -> None:
    if key is None:
        fields.body = value if fields.body is None else fields.body
    elif fields.kind == "Span":  # the SDK appends an attribute that is recorded again
        fields.attributes[key] = value
    else:  # elsewhere a key that comes again is text, which must not change what the record is
        fields.attributes.setdefault(key, value)


def _string_end(lines: list[str], start: int, is_body: bool) -> int:
    """The first line from `start` that closes a parenthesis and is followed by what can follow a value."""
    closing = None
    for index in range(start, len(lines)):
        line = lines[index]
        if closing is not None and line.strip():
            if _AFTER_BODY.match(line) if is_body else _VALUE.match(line) or _AFTER_ATTRIBUTE.match(line):
                return closing
            closing = None
        if line.rstrip().endswith(")"):
            closing = index
    return len(lines) - 1 if closing is None else closing


def _past_imitation(lines: list[str], header: int) -> int:
    """The earliest end of a text that imitates records: the last line that the real record cannot have."""
    for index in range(len(lines) - 1, header, -1):
        line = lines[index].rstrip()
        is_own = _VALUE.match(line) and line.count(")") <= line.count("(") and not _FOREIGN.match(line)
        if line.endswith(")") and not is_own:
            return index
    return header
