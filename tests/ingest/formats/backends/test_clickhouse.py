"""The exporter's tables, written by ClickHouse itself from simulated rows."""

import pytest
from exports import read

chdb = pytest.importorskip("chdb")

TOOL = 'it\'s "x", y\t\\n \\\n☃'
FORMATS = [
    *("JSONEachRow", "JSON", "Parquet"),
    *("CSV", "CSVWithNames", "CSVWithNamesAndTypes"),
    *("TabSeparated", "TabSeparatedWithNames", "TabSeparatedWithNamesAndTypes"),
]


def columns(type):
    """A time, ids, a resource and attributes, the last two as columns of the type Map or JSON."""

    def held(pairs):
        return f"map({pairs})" if type == "Map" else f"toJSONString(map({pairs}))::JSON"

    return (
        "toDateTime64('2026-09-21 14:13:20.000000007', 9, 'UTC') AS Timestamp",
        "repeat('a', 32) AS TraceId, repeat('b', 16) AS SpanId",
        held("'service.name', 'gate'"),
        held(f"'appa.tool.name', unhex('{TOOL.encode().hex()}'), 'appa.outcome', 'denied'"),
    )


@pytest.mark.parametrize("type", ["Map", "JSON"])
@pytest.mark.parametrize("format", FORMATS)
def test_traces(format, type):
    time, ids, resource, attributes = columns(type)
    query = f"""SELECT {time}, {ids}, '' AS ParentSpanId, '' AS TraceState, 'appa.policy.check' AS SpanName,
        'Internal' AS SpanKind, 'gate' AS ServiceName, {resource} AS ResourceAttributes, 'appa' AS ScopeName,
        '' AS ScopeVersion, {attributes} AS SpanAttributes, 5 AS Duration, 'Unset' AS StatusCode,
        '' AS StatusMessage, [Timestamp] AS `Events.Timestamp`, ['e'] AS `Events.Name`,
        [{attributes}] AS `Events.Attributes`, emptyArrayString() AS `Links.TraceId`,
        emptyArrayString() AS `Links.SpanId`, emptyArrayString() AS `Links.TraceState`,
        arrayResize([{attributes}], 0) AS `Links.Attributes`"""
    found = read(chdb.query(query, format).bytes())
    assert not found.rejects and not found.warnings
    (span,) = found.spans
    assert (span["end_ns"], span["outcome"]) == (1790000000000000012, "denied")
    assert span["tool"] == span["events"][0]["tool"] == TOOL


@pytest.mark.parametrize("type", ["Map", "JSON"])
@pytest.mark.parametrize("format", FORMATS)
def test_logs(format, type):
    time, ids, resource, attributes = columns(type)
    query = f"""SELECT {time}, {ids}, 1 AS TraceFlags, 'INFO' AS SeverityText, 9 AS SeverityNumber,
        'gate' AS ServiceName, unhex('{TOOL.encode().hex()}') AS Body, '' AS ResourceSchemaUrl,
        {resource} AS ResourceAttributes, '' AS ScopeSchemaUrl, 'appa' AS ScopeName, '' AS ScopeVersion,
        {resource} AS ScopeAttributes, {attributes} AS LogAttributes"""
    found = read(chdb.query(query, format).bytes())
    assert not found.rejects and not found.warnings
    (log,) = found.logs
    assert (log["time_ns"], log["tool"], log["body"]) == (1790000000000000007, TOOL, TOOL)
    assert dict(found.origins[0]["resource"]) == {"service.name": "gate"}


def test_a_parquet_row_that_is_not_utf8_costs_only_itself():
    time, ids, resource, attributes = columns("Map")
    query = f"""SELECT {time}, {ids}, arrayJoin(['first', unhex('ff'), 'last']) AS Body,
        {resource} AS ResourceAttributes, {attributes} AS LogAttributes"""
    found = read(chdb.query(query, "Parquet").bytes())
    assert [log["body"] for log in found.logs] == ["first", "last"]
    assert found.rejects == [(2, "the row holds text that is not UTF-8")]
