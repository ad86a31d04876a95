-- The hash in an identity is keyed (see keying.sql). So copies that were loaded or exported under different secrets
-- can only be told by what is stored of them. Where several secrets have rows that look alike, those of one are
-- kept: the one with the most rows; then as in drop_copies.sql; then the one with the most content.
CREATE OR REPLACE TEMP MACRO _secret_of(identity) AS regexp_extract(identity, '~[0-9a-f]{6}');

-- As the views give it. Their macros may not exist yet.
CREATE OR REPLACE TEMP MACRO _record_key(trace, span, identity) AS
    concat(replace(trace::VARCHAR, '-', ''), ':', printf('%016x', span), ':', identity);

SET VARIABLE has_several_secrets = (
    SELECT count(DISTINCT nullif(_secret_of(identity), '')) > 1
    FROM (SELECT identity FROM raw_spans UNION ALL SELECT identity FROM raw_logs UNION ALL SELECT identity FROM raw_documents)
    WHERE contains(identity, '~')
);

CREATE OR REPLACE TEMP TABLE _keyed_copies AS
WITH records AS (
    SELECT 'spans' AS kind, rowid AS row_id, _record_key(trace, span, identity) AS record,
           fidelity, source_id, hash(trace, name, start_ns, end_ns) AS looks
    FROM raw_spans
    UNION ALL
    SELECT 'logs', rowid, _record_key(trace, span, identity), fidelity, source_id,
           hash(trace, span, coalesce(time_ns, observed_ns), event_name, body, event, tool, outcome,
                other['acp.session.id'], other['acp.protocol.id'], other['acp.protocol.method'])
    FROM raw_logs
    UNION ALL
    SELECT 'documents', rowid, identity, fidelity, source_id,
           hash(producer, kind, subject, time_ns, regexp_replace(data, '"~[0-9a-f]{22}"', ''))
    FROM raw_documents
), content AS (
    SELECT record, max(fidelity) AS content_level FROM raw_content GROUP BY record
), by_secret AS (
    SELECT kind, row_id, record, source_id, looks, _secret_of(record) AS secret, count(*) OVER same AS alike,
           min(redaction_rank) OVER same AS redacted, max(fidelity) OVER same AS faithful, max(content_level) OVER same AS level
    FROM records LEFT JOIN content USING (record) LEFT JOIN _source_ranks USING (source_id)
    WHERE getvariable('has_several_secrets') AND contains(record, '~')
    WINDOW same AS (PARTITION BY kind, looks, _secret_of(record))
)
SELECT kind, row_id, record, source_id AS own_source_id, max(source_id) OVER (PARTITION BY kind, looks) AS source_id
FROM by_secret
QUALIFY rank() OVER (PARTITION BY kind, looks ORDER BY alike DESC, redacted, faithful DESC, level DESC, secret) > 1;

DELETE FROM raw_spans WHERE rowid IN (SELECT row_id FROM _keyed_copies WHERE kind = 'spans');
DELETE FROM raw_logs WHERE rowid IN (SELECT row_id FROM _keyed_copies WHERE kind = 'logs');
DELETE FROM raw_documents WHERE rowid IN (SELECT row_id FROM _keyed_copies WHERE kind = 'documents');
DELETE FROM raw_content WHERE record IN (SELECT record FROM _keyed_copies);

SELECT source_id, count(*) AS repeats FROM _keyed_copies WHERE source_id >= $first_source GROUP BY source_id;
