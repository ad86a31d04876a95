-- Snapshot chunks that belong to no report, because an export dropped their ids.
SELECT count(*)
FROM raw_logs
WHERE event = 'appa.yell.snapshot' AND trace IS NULL AND other['appa.report.id'] IS NULL;
