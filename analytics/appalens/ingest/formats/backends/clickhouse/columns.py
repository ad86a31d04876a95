"""The exporter's columns, in the order in which each of its versions creates them."""

from __future__ import annotations

import re
from collections.abc import Collection

from appalens.ingest.formats.backends.csv_table import by_spelling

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
