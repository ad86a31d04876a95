-- The spans and logs of $producer, which name their conversation in the attribute $key.
INSERT INTO _stated BY NAME
WITH stated AS (
    SELECT 'spans' AS kind, rowid AS row_id, other[$key::VARCHAR] AS name FROM raw_spans
    UNION ALL
    SELECT 'logs', rowid, other[$key::VARCHAR] FROM raw_logs
)
SELECT kind, row_id, $producer AS producer, name, name AS conversation
FROM stated
WHERE name <> '';
