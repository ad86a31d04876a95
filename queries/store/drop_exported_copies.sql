-- An export keys the hash in a record's identity with its maker's secret (see ../export/records.sql). So copies from
-- the original files and from exports with different secrets can only be told by what is stored of them. Where several
-- of these have rows that look alike, those of the one with the most are kept.
SET VARIABLE has_exports = EXISTS (FROM raw_sources WHERE format = 'appalens-export');

CREATE OR REPLACE TEMP TABLE _exported_copies AS
WITH records AS (
    SELECT 'spans' AS kind, rowid AS row_id, hash(trace, name, start_ns, end_ns) AS looks, identity, source_id
    FROM raw_spans WHERE identity <> ''
    UNION ALL
    SELECT 'logs', rowid, hash(trace, span, coalesce(time_ns, observed_ns), event_name, body, other['acp.session.id']), identity, source_id
    FROM raw_logs WHERE event IS NULL
    UNION ALL
    SELECT 'documents', rowid, hash(producer, kind, subject, time_ns, data), identity, source_id FROM raw_documents
), by_secret AS (
    SELECT *, regexp_extract(identity, '~[0-9a-f]{6}') AS secret, count(*) OVER (PARTITION BY kind, looks, secret) AS alike
    FROM records
    WHERE getvariable('has_exports')
)
SELECT kind, row_id, max(source_id) OVER (PARTITION BY kind, looks) AS source_id
FROM by_secret
QUALIFY rank() OVER (PARTITION BY kind, looks ORDER BY alike DESC, secret) > 1;

DELETE FROM raw_spans WHERE rowid IN (SELECT row_id FROM _exported_copies WHERE kind = 'spans');
DELETE FROM raw_logs WHERE rowid IN (SELECT row_id FROM _exported_copies WHERE kind = 'logs');
DELETE FROM raw_documents WHERE rowid IN (SELECT row_id FROM _exported_copies WHERE kind = 'documents');

SELECT source_id, count(*) AS repeats FROM _exported_copies WHERE source_id >= $first_source GROUP BY source_id;
