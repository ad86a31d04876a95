-- Peer: ClickHouse loading spans and logs into MergeTree tables. No de-duplication, nothing derived.
-- peers.py gives the types of the files' columns.
CREATE DATABASE peer;

CREATE TABLE peer.spans ENGINE = MergeTree ORDER BY tuple() AS
SELECT span.traceId AS traceId, span.spanId AS spanId, span.parentSpanId AS parentSpanId,
       span.name AS name, span.kind AS kind, span.startTimeUnixNano AS startTimeUnixNano,
       span.endTimeUnixNano AS endTimeUnixNano, span.attributes AS attributes, span.events AS events
FROM file({traces:String}, JSONEachRow, {span_type:String})
ARRAY JOIN arrayFlatten(arrayMap(g -> arrayMap(s -> s.spans, g.scopeSpans), resourceSpans)) AS span;

CREATE TABLE peer.logs ENGINE = MergeTree ORDER BY tuple() AS
SELECT log.traceId AS traceId, log.spanId AS spanId, log.observedTimeUnixNano AS observedTimeUnixNano,
       log.severityNumber AS severityNumber, log.eventName AS eventName, log.body AS body,
       log.attributes AS attributes
FROM file({logs:String}, JSONEachRow, {log_type:String})
ARRAY JOIN arrayFlatten(arrayMap(g -> arrayMap(s -> s.logRecords, g.scopeLogs), resourceLogs)) AS log;

SELECT (SELECT count() FROM peer.spans), (SELECT count() FROM peer.logs);
