-- The event log has no times. Where Claude Code's transcript has the same call, the check takes its time.
UPDATE _traced_checks AS c
SET time_ns = t.time_ns
FROM (SELECT call_id, min(time_ns) AS time_ns FROM raw_transcript_calls GROUP BY call_id) AS t
WHERE c.time_ns IS NULL AND c.call_id = t.call_id;
