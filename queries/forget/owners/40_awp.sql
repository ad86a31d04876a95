-- AWP's conversation is the top-level run. A record from a file that left its folder names no run, but
-- shares the first part of its identity with the same record in its place.
INSERT INTO _stated BY NAME
WITH stated AS (
    SELECT 'documents' AS kind, rowid AS row_id, subject AS run_id, _mark('awp', split_part(identity, '@', 1)) AS link
    FROM raw_documents
    WHERE producer = 'awp'
    UNION ALL
    SELECT 'spans', s.rowid, coalesce(s.other['awp.run.id'], o.resource['awp.run.id']), NULL
    FROM raw_spans AS s JOIN raw_origins AS o USING (origin_id)
    UNION ALL
    SELECT 'logs', l.rowid, coalesce(l.other['awp.run.id'], o.resource['awp.run.id']), NULL
    FROM raw_logs AS l JOIN raw_origins AS o USING (origin_id)
)
SELECT kind, row_id, 'awp' AS producer, run_id AS name, coalesce(root_run_id, run_id) AS conversation, link
FROM stated LEFT JOIN _awp_lineage USING (run_id)
WHERE run_id IS NOT NULL OR link IS NOT NULL;
