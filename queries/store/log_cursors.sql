-- How far each root of an event log was read. Cursors from before format 3 have no tail, and are of no use.
SELECT * EXCLUDE (source_id) FROM raw_log_cursors WHERE tail IS NOT NULL;
