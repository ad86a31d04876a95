-- Peer: ClickHouse loading spans and logs into MergeTree tables. No de-duplication, nothing derived.
-- peers.py gives the types of the files' columns.
CREATE DATABASE peer;

CREATE TABLE peer.spans ENGINE = MergeTree ORDER BY tuple() AS
SELECT span.traceId, span.spanId, span.parentSpanId, span.name, span.kind, span.startTimeUnixNano,
       span.endTimeUnixNano, span.attributes, span.events
FROM file({traces:String}, JSONEachRow, {span_type:String})
ARRAY JOIN arrayFlatten(arrayMap(g -> arrayMap(s -> s.spans, g.scopeSpans), resourceSpans)) AS span;

CREATE TABLE peer.logs ENGINE = MergeTree ORDER BY tuple() AS
SELECT log.traceId, log.spanId, log.observedTimeUnixNano, log.severityNumber, log.eventName, log.body, log.attributes
FROM file({logs:String}, JSONEachRow, {log_type:String})
ARRAY JOIN arrayFlatten(arrayMap(g -> arrayMap(s -> s.logRecords, g.scopeLogs), resourceLogs)) AS log;

SELECT (SELECT count() FROM peer.spans), (SELECT count() FROM peer.logs);
