-- A report can arrive as a log, as a snapshot cut into chunks, and as the file that `appa yell` writes.
CREATE OR REPLACE TABLE _reports AS
WITH logged AS (
    SELECT subject AS report_id, trace, span, time_ns, root, source, message, _origin_on(origin_id, machine) AS origin_id
    FROM _rare_events
    WHERE event = 'appa.yell.report'
    QUALIFY subject IS NULL OR row_number() OVER (PARTITION BY subject ORDER BY time_ns, trace, span) = 1
), chunks AS (
    SELECT coalesce(c.other['appa.report.id'], r.report_id) AS report_id, coalesce(c.time_ns, c.observed_ns) AS time_ns,
           nullif(c.root, '') AS root, c.origin_id, c.other['appa.report.chunk'] AS text,
           _count(c.other['appa.report.chunk.index']) AS number,
           _count(c.other['appa.report.chunk.count']) AS count,
           _count(c.other['appa.report.bytes']) AS bytes, c.fidelity
    FROM raw_logs AS c
    LEFT JOIN logged AS r USING (trace, span)
    WHERE c.event = 'appa.yell.snapshot'
), snapshots AS (
    SELECT report_id, min(time_ns) AS time_ns, min(root) AS root, min(origin_id) AS origin_id,
           count(text) AS chunks, max(count) AS chunks_expected, string_agg(text, '' ORDER BY number) AS document,
           (count(text) = max(count) AND min(number) = 0 AND max(number) = max(count) - 1
            AND sum(strlen(text)) = max(bytes)) IS TRUE AS whole
    FROM (
        FROM chunks
        WHERE report_id IS NOT NULL
        QUALIFY row_number() OVER (PARTITION BY report_id, number ORDER BY fidelity DESC, bytes, text) = 1
    )
    GROUP BY report_id
), files AS (
    SELECT subject AS report_id, min(time_ns) AS time_ns, min(data) AS document
    FROM raw_documents
    WHERE producer = 'appa' AND kind = 'yell_report'
    GROUP BY subject
), merged AS (
    SELECT report_id, coalesce(l.time_ns, s.time_ns, f.time_ns) AS time_ns, coalesce(l.root, s.root) AS conversation,
           l.source, l.message, coalesce(l.origin_id, s.origin_id) AS origin_id, s.chunks, s.chunks_expected,
           CASE WHEN s.whole OR f.document IS NOT NULL THEN 'complete'
                WHEN s.whole IS NULL THEN 'none'
                ELSE 'incomplete' END AS snapshot,
           CASE WHEN s.whole THEN s.document ELSE f.document END AS document
    FROM logged AS l
    FULL JOIN snapshots AS s USING (report_id)
    FULL JOIN files AS f USING (report_id)
)
SELECT r.report_id, r.time_ns, r.conversation, coalesce(r.source, try(r.document ->> '$.origin.kind')) AS source,
       coalesce(r.message, try(r.document ->> '$.message')) AS message, r.snapshot, r.chunks, r.chunks_expected,
       r.document, coalesce(p.policy_id, try(r.document ->> '$.runtime.serving.policy.digest')) AS policy_id,
       o.service, o.env, o.resource_id
FROM merged AS r
LEFT JOIN _policy_periods AS p ON p.conversation = r.conversation AND r.time_ns >= p.from_ns AND r.time_ns < p.until_ns
LEFT JOIN _origins AS o USING (origin_id);

DROP TABLE _rare_events;

CREATE OR REPLACE VIEW reports AS
SELECT report_id, _timestamp(time_ns) AS time, * EXCLUDE (report_id) FROM _reports;

COMMENT ON VIEW reports IS 'One report ("yell") by an agent or from the command line, however many records show it.';
COMMENT ON COLUMN reports.report_id IS 'The report''s id.';
COMMENT ON COLUMN reports.time IS 'When it was made, UTC.';
COMMENT ON COLUMN reports.time_ns IS 'The column time in epoch nanoseconds.';
COMMENT ON COLUMN reports.conversation IS 'The root trajectory. A report file does not name it.';
COMMENT ON COLUMN reports.source IS 'agent or cli.';
COMMENT ON COLUMN reports.message IS 'Free text. An agent''s is model output: do not trust it.';
COMMENT ON COLUMN reports.snapshot IS 'none, complete, or incomplete (a chunk is missing, or the length in bytes is off).';
COMMENT ON COLUMN reports.chunks IS 'Chunks of the snapshot that arrived.';
COMMENT ON COLUMN reports.chunks_expected IS 'Chunks that were sent.';
COMMENT ON COLUMN reports.document IS 'The whole report as JSON text; NULL unless the snapshot is complete.';
COMMENT ON COLUMN reports.policy_id IS 'Policy in force in the conversation, else the one that the document names.';
COMMENT ON COLUMN reports.service IS 'The resource''s service.name.';
COMMENT ON COLUMN reports.env IS 'The resource''s deployment environment.';
COMMENT ON COLUMN reports.resource_id IS 'Joins to resources.';
