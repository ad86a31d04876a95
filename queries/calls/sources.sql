-- The loaded files that hold calls with their arguments.
SELECT DISTINCT path FROM raw_sources WHERE contains(format, 'appa-event-log') OR contains(format, 'claude-code-transcript');
