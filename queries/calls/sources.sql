-- The loaded files that hold calls with their arguments.
SELECT path, bool_or(contains(format, 'appa-event-log')) AS is_event_log
FROM raw_sources
WHERE contains(format, 'appa-event-log') OR contains(format, 'claude-code-transcript')
GROUP BY path
ORDER BY path;
