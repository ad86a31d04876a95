-- Records read from the Collector's debug text, where a value with a line break can pose as a record.
WITH debug AS (SELECT origin_id FROM raw_origins WHERE format = 'collector-debug-text')
SELECT *, 'read from the Collector''s debug text, which a crafted value can forge' AS detail
FROM (
    SELECT 'spans' AS name, count(*) AS count FROM raw_spans SEMI JOIN debug USING (origin_id)
    UNION ALL
    SELECT 'logs', count(*) FROM raw_logs SEMI JOIN debug USING (origin_id)
    UNION ALL
    SELECT 'metric points', count(*) FROM raw_metric_points SEMI JOIN debug USING (origin_id)
)
WHERE count > 0
ORDER BY name;
