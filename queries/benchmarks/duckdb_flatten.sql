-- Peer: DuckDB's own reader, flattening spans and logs into tables. No de-duplication, nothing derived.
-- The types are given, which spares it the guessing.
CREATE TYPE attributes AS STRUCT(
    key VARCHAR, value STRUCT(stringValue VARCHAR, intValue VARCHAR, doubleValue DOUBLE, boolValue BOOLEAN)
)[];

CREATE TABLE spans AS
SELECT resource, unnest(span)
FROM (
    SELECT resource, unnest(scoped.spans) AS span
    FROM (
        SELECT grouped.resource, unnest(grouped.scopeSpans) AS scoped
        FROM (
            SELECT unnest(resourceSpans) AS grouped
            FROM read_json($traces, format = 'newline_delimited', columns = {resourceSpans: 'STRUCT(
                resource STRUCT(attributes attributes),
                scopeSpans STRUCT(spans STRUCT(
                    traceId VARCHAR, spanId VARCHAR, parentSpanId VARCHAR, name VARCHAR, kind INTEGER,
                    startTimeUnixNano UBIGINT, endTimeUnixNano UBIGINT, attributes attributes,
                    events STRUCT(timeUnixNano UBIGINT, name VARCHAR, attributes attributes)[]
                )[])[]
            )[]'})
        )
    )
);

CREATE TABLE logs AS
SELECT resource, unnest(log)
FROM (
    SELECT resource, unnest(scoped.logRecords) AS log
    FROM (
        SELECT grouped.resource, unnest(grouped.scopeLogs) AS scoped
        FROM (
            SELECT unnest(resourceLogs) AS grouped
            FROM read_json($logs, format = 'newline_delimited', columns = {resourceLogs: 'STRUCT(
                resource STRUCT(attributes attributes),
                scopeLogs STRUCT(logRecords STRUCT(
                    traceId VARCHAR, spanId VARCHAR, observedTimeUnixNano UBIGINT, severityNumber INTEGER,
                    eventName VARCHAR, body STRUCT(stringValue VARCHAR), attributes attributes
                )[])[]
            )[]'})
        )
    )
);

SELECT (SELECT count(*) FROM spans), (SELECT count(*) FROM logs);
