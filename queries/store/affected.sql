-- Prepare to rebuild the APPA model for only those conversations that the sources from $first_source on
-- touch. The schema `_affected` gets views of the raw tables with just their records, so that the model's own SQL
-- runs on them unchanged. The result says whether that is sure to equal a full build.

CREATE SCHEMA _affected;

CREATE OR REPLACE TEMP MACRO _roots_in(spans, logs) AS TABLE
    SELECT * FROM (
        SELECT trace, root FROM query_table(spans)
        UNION ALL SELECT trace, unnest(list_transform(events, lambda e: e.root)) FROM query_table(spans)
        UNION ALL SELECT trace, root FROM query_table(logs)
    )
    WHERE root <> '';

-- The new records are read where they are. Older ones are copied, as they are found.
SET VARIABLE first_affected_source = $first_source;
CREATE TABLE _affected.older_spans AS FROM raw_spans LIMIT 0;
CREATE TABLE _affected.older_logs AS FROM raw_logs LIMIT 0;
CREATE VIEW _affected.raw_spans AS
FROM main.raw_spans WHERE source_id >= getvariable('first_affected_source') UNION ALL FROM _affected.older_spans;
CREATE VIEW _affected.raw_logs AS
FROM main.raw_logs WHERE source_id >= getvariable('first_affected_source') UNION ALL FROM _affected.older_logs;
CREATE VIEW _affected.raw_documents AS FROM main.raw_documents LIMIT 0;

-- First the older records of the same traces: they may be the ones that name the conversation.
CREATE TABLE _affected.traces AS SELECT trace FROM _affected.raw_spans UNION SELECT trace FROM _affected.raw_logs;

INSERT INTO _affected.older_spans FROM raw_spans
WHERE rowid IN (SELECT rowid FROM raw_spans SEMI JOIN _affected.traces USING (trace) WHERE source_id < $first_source);
INSERT INTO _affected.older_logs FROM raw_logs
WHERE rowid IN (SELECT rowid FROM raw_logs SEMI JOIN _affected.traces USING (trace) WHERE source_id < $first_source);

CREATE TABLE _affected.conversations AS
SELECT DISTINCT root AS conversation FROM _roots_in('_affected.raw_spans', '_affected.raw_logs');

-- Those that the model has already.
CREATE TABLE _affected.older_conversations AS
SELECT conversation, min(coalesce(time_ns, 0)) AS first_ns
FROM (
    SELECT conversation, epoch_ns(first_time)::UBIGINT AS time_ns FROM _check_days
    UNION ALL SELECT conversation, time_ns FROM _hooks
    UNION ALL SELECT conversation, time_ns FROM _remedies UNION ALL SELECT conversation, time_ns FROM _failures
    UNION ALL SELECT conversation, time_ns FROM _external_calls UNION ALL SELECT conversation, time_ns FROM _reports
)
SEMI JOIN _affected.conversations USING (conversation)
GROUP BY conversation;

-- Then the other traces of those conversations. Span events are costly to read, so only spans from an
-- hour before the conversations' first known record are searched for them.
SET VARIABLE affected_from_ns = (
    SELECT greatest(min(first_ns), 3600000000000) - 3600000000000 FROM _affected.older_conversations HAVING count(*) > 0
);

CREATE TABLE _affected.older_traces AS
SELECT DISTINCT trace
FROM (
    SELECT trace, root FROM raw_spans
    UNION ALL SELECT trace, root FROM raw_logs
    UNION ALL
    SELECT trace, unnest(list_transform(events, lambda e: e.root))
    FROM raw_spans
    WHERE end_ns >= getvariable('affected_from_ns')::UBIGINT OR end_ns IS NULL
)
ANTI JOIN _affected.traces USING (trace)
WHERE getvariable('affected_from_ns') IS NOT NULL AND root IN (FROM _affected.conversations);

INSERT INTO _affected.older_spans
FROM raw_spans WHERE rowid IN (SELECT rowid FROM raw_spans SEMI JOIN _affected.older_traces USING (trace));
INSERT INTO _affected.older_logs
FROM raw_logs WHERE rowid IN (SELECT rowid FROM raw_logs SEMI JOIN _affected.older_traces USING (trace));

INSERT INTO _affected.older_traces SELECT trace FROM _affected.older_spans UNION SELECT trace FROM _affected.older_logs;

-- Records that no trace and no conversation ties down can match anything, so they call for a full build.
WITH roots AS (
    FROM _roots_in('_affected.raw_spans', '_affected.raw_logs')
), linking AS (
    SELECT trace, root FROM _affected.raw_logs WHERE event IN ('appa.remedy.completed', 'appa.yell.report')
    UNION ALL
    SELECT trace, e.root FROM (SELECT trace, unnest(events) AS e FROM _affected.raw_spans)
    WHERE e.event IN ('appa.remedy.completed', 'appa.yell.report')
)
SELECT NOT EXISTS (
    SELECT 1 FROM roots WHERE root NOT IN (FROM _affected.conversations)
    UNION ALL SELECT 1 FROM linking WHERE coalesce(root, '') = ''
    UNION ALL SELECT 1 FROM _affected.raw_logs ANTI JOIN roots USING (trace) WHERE event = 'appa.yell.snapshot'
    -- One id at a time, so that the tables' statistics can answer.
    UNION ALL SELECT 1 FROM raw_logs WHERE trace IS NULL AND event IS NOT NULL
    UNION ALL SELECT 1 FROM raw_logs WHERE span IS NULL AND event IS NOT NULL
    UNION ALL SELECT 1 FROM raw_spans WHERE trace IS NULL AND name LIKE 'appa.%'
    UNION ALL SELECT 1 FROM raw_spans WHERE span IS NULL AND name LIKE 'appa.%'
    UNION ALL SELECT 1 FROM raw_documents WHERE producer = 'appa'
    UNION ALL SELECT 1 FROM _remedies WHERE conversation IS NULL
    UNION ALL SELECT 1 FROM _reports WHERE conversation IS NULL
    UNION ALL SELECT 1 FROM _denials WHERE conversation IS NULL AND offered
);
