-- The records of each kind, without repeats, and the time that they cover.
SELECT name, count, _timestamp(first_ns) AS first_time, _timestamp(last_ns) AS last_time
FROM (
    SELECT 1 AS place, 'spans' AS name, count(*) AS count, min(start_ns) AS first_ns, max(end_ns) AS last_ns FROM raw_spans
    UNION ALL
    SELECT 2, 'logs', count(*), min(coalesce(time_ns, observed_ns)), max(coalesce(time_ns, observed_ns)) FROM raw_logs
    UNION ALL
    SELECT 3, 'metric points', count(*), min(time_ns), max(time_ns) FROM raw_metric_points
    UNION ALL
    SELECT 4, producer || ' documents', count(*), min(time_ns), max(time_ns) FROM raw_documents GROUP BY producer
    UNION ALL
    SELECT 5, 'event log checks', count(*), NULL, NULL FROM raw_proposals HAVING count(*) > 0
    UNION ALL
    SELECT 6, 'event log facts of the unknown kind ' || other, count(*), NULL, NULL FROM raw_facts WHERE kind = 'unknown' GROUP BY other
    UNION ALL
    SELECT 7, 'stderr lines', count(*), min(time_ns), max(time_ns) FROM raw_stderr_lines HAVING count(*) > 0
    UNION ALL
    SELECT 8, 'transcript calls', count(DISTINCT call_id), min(time_ns), max(time_ns) FROM raw_transcript_calls
    WHERE tool IS NOT NULL HAVING count(*) > 0
    UNION ALL
    SELECT 9, kind || 's while enforcement was off', count(*), min(time_ns), max(time_ns) FROM raw_unenforced GROUP BY kind
)
ORDER BY place, name;
