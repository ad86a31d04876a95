-- OpenAPPA's conversation is the root trajectory. A report's log, snapshot and file share the report's id.
INSERT INTO _stated BY NAME
WITH stated AS (
    SELECT 'spans' AS kind, rowid AS row_id,
           coalesce(nullif(root, ''), list_min(list_transform(events, lambda e: nullif(e.root, '')))) AS name,
           list_min(list_transform(events, lambda e: e.other['appa.report.id'])) AS report
    FROM raw_spans
    UNION ALL
    SELECT 'logs', rowid, nullif(root, ''), other['appa.report.id'] FROM raw_logs
    UNION ALL
    SELECT 'documents', rowid, NULL, subject FROM raw_documents WHERE producer = 'appa'
    UNION ALL SELECT 'proposals', rowid, root, NULL FROM raw_proposals
    UNION ALL SELECT 'facts', rowid, root, NULL FROM raw_facts
    UNION ALL SELECT 'receipts', rowid, root, NULL FROM raw_receipts
    UNION ALL SELECT 'stderr_lines', rowid, nullif(root, ''), NULL FROM raw_stderr_lines
)
SELECT kind, row_id, 'appa' AS producer, name, name AS conversation, _mark('report', report) AS link
FROM stated
WHERE name IS NOT NULL OR report IS NOT NULL;
