-- Keep one copy of each record, and count the repeats of each source from $first_source on.
--
-- The copy of the highest fidelity is kept; then the fuller one; then by its machine; then the one whose content hashes lower.
-- So the choice does not depend on which came first. Appending everything and deleting once is far
-- cheaper than an index or a check per batch. The copies are first narrowed down by a short key,
-- so that whole rows are read for few of them.

-- The rows that have no span id, or share their key with another where one of the two is new.
CREATE OR REPLACE TEMP MACRO _perhaps_copies(keyed, first_source) AS TABLE
    WITH new AS NOT MATERIALIZED (
        FROM query_table(keyed) WHERE source_id >= first_source
    ), old AS MATERIALIZED (
        FROM query_table(keyed) SEMI JOIN new USING (span) WHERE source_id < first_source
    ), compared AS NOT MATERIALIZED (
        FROM new UNION ALL FROM old
    )
    SELECT row_id FROM compared SEMI JOIN (SELECT key FROM compared GROUP BY key HAVING count(*) > 1) USING (key)
    UNION ALL
    SELECT row_id FROM query_table(keyed) WHERE span IS NULL;

CREATE OR REPLACE TEMP TABLE _copies AS
WITH span_keys AS NOT MATERIALIZED (
    SELECT rowid AS row_id, span, span AS key, source_id FROM raw_spans
), log_keys AS NOT MATERIALIZED (
    SELECT rowid AS row_id, span, xor(span, hash(identity)) AS key, source_id FROM raw_logs
), spans AS (
    SELECT rowid AS row_id, * FROM raw_spans WHERE rowid IN (FROM _perhaps_copies('span_keys', $first_source))
), logs AS (
    SELECT rowid AS row_id, * FROM raw_logs WHERE rowid IN (FROM _perhaps_copies('log_keys', $first_source))
), candidates AS (
    SELECT 'spans' AS kind, row_id, trace, span, identity, fidelity, source_id,
           cardinality(other) + len(events)
               + list_count([outcome, code_file, code_module, code_line, thread_id, thread_name, busy, idle]) AS fullness,
           hash(*COLUMNS(* EXCLUDE (row_id, source_id, origin_id))) AS content, origin_id
    FROM spans
    UNION ALL
    SELECT 'logs', row_id, trace, span, identity, fidelity, source_id,
           cardinality(other)
               + list_count([event, root, tool, outcome, offer_ids, duration_seconds, hook_event, level, target]),
           hash(*COLUMNS(* EXCLUDE (row_id, source_id, origin_id))), origin_id
    FROM logs
    UNION ALL
    SELECT 'metric_points', rowid, NULL, NULL, identity, fidelity, source_id,
           len(bucket_counts), hash(*COLUMNS(* EXCLUDE (source_id, origin_id))), origin_id
    FROM raw_metric_points
    UNION ALL
    SELECT 'documents', rowid, NULL, NULL, identity, fidelity, source_id, length(data), hash(data, position), NULL
    FROM raw_documents
    UNION ALL
    SELECT 'content', rowid, NULL, NULL, concat_ws(' ', signal, record, field), fidelity, source_id, length(text), hash(text), NULL
    FROM raw_content
)
SELECT kind, row_id, source_id,
       row_number() OVER (
           copies ORDER BY redaction_rank, fidelity DESC, fullness DESC, machine_rank, content, origin_id, source_id, row_id
       ) > 1 AS dropped,
       row_number() OVER (copies ORDER BY source_id, row_id) > 1 AS repeated
FROM candidates LEFT JOIN _source_ranks USING (source_id)
WINDOW copies AS (PARTITION BY kind, trace, span, identity)
QUALIFY dropped OR repeated;

-- An export can drop the ids of an APPA log, which ranks it below 30. Its event and time then tell whether
-- a better copy is there.
INSERT INTO _copies
SELECT 'logs', poor.rowid, greatest(poor.source_id, min(better.source_id)), true, true
FROM raw_logs AS poor
JOIN raw_logs AS better ON poor.event = better.event AND poor.time_ns = coalesce(better.time_ns, better.observed_ns)
WHERE poor.fidelity < 30 AND (poor.trace IS NULL OR poor.span IS NULL)
  AND poor.rowid NOT IN (SELECT row_id FROM _copies WHERE dropped AND kind = 'logs')
  AND (better.fidelity // 2 > poor.fidelity // 2 OR (better.trace IS NOT NULL AND better.span IS NOT NULL))
  AND (poor.trace <> better.trace OR poor.span <> better.span OR poor.tool <> better.tool
       OR poor.other['appa.report.chunk.index'] <> better.other['appa.report.chunk.index']) IS NOT TRUE
GROUP BY poor.rowid, poor.source_id;

DELETE FROM raw_spans WHERE rowid IN (SELECT row_id FROM _copies WHERE dropped AND kind = 'spans');
DELETE FROM raw_logs WHERE rowid IN (SELECT row_id FROM _copies WHERE dropped AND kind = 'logs');
DELETE FROM raw_metric_points WHERE rowid IN (SELECT row_id FROM _copies WHERE dropped AND kind = 'metric_points');
DELETE FROM raw_documents WHERE rowid IN (SELECT row_id FROM _copies WHERE dropped AND kind = 'documents');
DELETE FROM raw_content WHERE rowid IN (SELECT row_id FROM _copies WHERE dropped AND kind = 'content');

SELECT source_id, count(*) AS repeats
FROM _copies
WHERE repeated AND kind <> 'content' AND source_id >= $first_source
GROUP BY source_id;
