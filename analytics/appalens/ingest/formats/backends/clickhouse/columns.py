"""The exporter's columns, and their maps, arrays and times in any of ClickHouse's output formats."""

from __future__ import annotations

import re
from collections.abc import Collection
from datetime import UTC
from typing import Any

from appalens.ingest.files import json_text
from appalens.ingest.formats.backends.csv_table import by_spelling
from appalens.ingest.formats.backends.values import flat_attributes, iso_ns, time_ns
from appalens.ingest.records.model import Attributes

_WITHOUT_ZONE = re.compile(r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d(\.\d+)?")
_SINGLE_QUOTED = re.compile(r"[\[{]+(?:\}, ?\{)* ?'")
_ESCAPES = {"b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t", "0": "\0"}

# In the order in which each version of the exporter creates them.
_TRACES = """Timestamp TraceId SpanId ParentSpanId TraceState SpanName SpanKind ServiceName ResourceAttributes
    ResourceAttributesKeys ScopeName ScopeVersion SpanAttributes SpanAttributesKeys Duration StatusCode
    StatusMessage Events.Timestamp Events.Name Events.Attributes Links.TraceId Links.SpanId Links.TraceState
    Links.Attributes"""
_LOGS = """Timestamp TimestampTime TraceId SpanId TraceFlags SeverityText SeverityNumber ServiceName Body
    ResourceSchemaUrl ResourceAttributes ScopeSchemaUrl ScopeName ScopeVersion ScopeAttributes LogAttributes
    EventName"""


def _without(columns: str, *absent: str) -> list[str]:
    return [name for name in columns.split() if name not in absent]


_VERSIONS = (
    _without(_TRACES),
    _without(_TRACES, "ResourceAttributesKeys", "SpanAttributesKeys"),
    _without(_LOGS),
    _without(_LOGS, "EventName"),
    _without(_LOGS, "TimestampTime"),
    _without(_LOGS, "TimestampTime", "EventName"),
)
KNOWN_COLUMNS = by_spelling([*_TRACES.split(), *_LOGS.split(), "Events", "Links"])

# What tells the versions from each other, and from any other table, where there is no header.
_LOOKS = {
    "Timestamp": re.compile(r"\d{4}-\d\d-\d\d[ T][\d:.]+Z?|\d{10}\.\d+"),
    "TraceId": re.compile(r"([0-9a-f]{32})?"),
    "SpanId": re.compile(r"([0-9a-f]{16})?"),
    "ResourceAttributes": re.compile(r"\{.*\}"),
    "SpanAttributes": re.compile(r"\{.*\}"),
    "LogAttributes": re.compile(r"\{.*\}"),
}


def are_of_traces(names: Collection[str]) -> bool:
    return "Timestamp" in names and "SpanName" in names and "SpanAttributes" in names


def are_of_logs(names: Collection[str]) -> bool:
    return "Timestamp" in names and "LogAttributes" in names


def are_of_a_table(names: Collection[str]) -> bool:
    return are_of_traces(names) or are_of_logs(names)


def of_a_whole_row(cells: list[str]) -> list[str] | None:
    """The columns of the version from which `SELECT *` would give these cells."""
    for columns in _VERSIONS:
        if len(columns) == len(cells):
            row = dict(zip(columns, cells, strict=True))
            if all(look.fullmatch(row[name]) for name, look in _LOOKS.items() if name in row):
                return columns
    return None


def attributes_in(cell: Any) -> Attributes:
    """From a column of the type Map, or of the type JSON, which nests names at their dots."""
    if isinstance(cell, str):
        cell = _parsed(cell)
    return flat_attributes(dict(cell or {}))


def array_in(cell: Any) -> list[Any]:
    if isinstance(cell, str):
        cell = _parsed(cell)
    if not isinstance(cell, list | None):
        raise ValueError("a column of events or links is no array")
    return cell or []


def lacks_zone(cell: Any) -> bool:
    return isinstance(cell, str) and bool(_WITHOUT_ZONE.fullmatch(cell.strip()))


def time_in(cell: Any) -> int:
    """By default ClickHouse prints the server's local time without its zone. That is read as UTC."""
    return iso_ns(cell, default_zone=UTC) if lacks_zone(cell) else time_ns(cell)


def unescaped(cell: str) -> str:
    """A string of the format TabSeparated."""
    return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), cell)


def _parsed(text: str) -> Any:
    text = text.strip()
    if not text:
        return None
    if _SINGLE_QUOTED.match(text):
        text = _as_json(text)
    try:
        return json_text.loads(text, strict=False, object_pairs_hook=_merged)
    except ValueError:
        raise ValueError("a map or array is cut short, or not as ClickHouse writes it") from None


def _as_json(literal: str) -> str:
    """CSV has maps and arrays as SQL literals. They differ from JSON in their quotes and in two escapes."""
    between_backslashes = [
        part.replace('"', '\\"').replace("\\'", "\\u0027").replace("\\0", "\\u0000").replace("'", '"')
        for part in literal.split("\\\\")
    ]
    return "\\\\".join(between_backslashes)


def _merged(pairs: list[tuple[str, Any]]) -> Attributes:
    """The type JSON repeats a key where `a.b` stands beside `a`, so each is flattened before they meet."""
    merged: Attributes = {}
    for key, value in pairs:
        if isinstance(value, dict):
            merged |= flat_attributes({key: value})
        else:
            merged[key] = value
    return merged
