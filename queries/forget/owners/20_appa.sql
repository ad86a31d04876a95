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
)
SELECT kind, row_id, 'appa' AS producer, name, name AS conversation, _mark('report', report) AS link
FROM stated
WHERE name IS NOT NULL OR report IS NOT NULL;

INSERT INTO _records BY NAME
WITH own AS (
    SELECT 'proposals' AS kind, rowid AS row_id, root, _mark('history', history) AS record, NULL AS time_ns, source_id
    FROM raw_proposals
    UNION ALL
    SELECT 'facts', rowid, root, _mark('history', history), NULL, source_id FROM raw_facts
    UNION ALL
    SELECT 'receipts', rowid, root, _mark('receipt', concat(call_id, ':', time_ns)), time_ns, source_id FROM raw_receipts
    UNION ALL
    SELECT 'stderr_lines', rowid, nullif(root, ''), _mark('line', identity), time_ns, source_id FROM raw_stderr_lines
)
SELECT * EXCLUDE (root), 'appa' AS producer, root AS name, root AS conversation FROM own;
