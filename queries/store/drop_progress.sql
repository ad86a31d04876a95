-- Forget which files, parts of files and rows of event logs were read, so that the next import reads them again.
UPDATE raw_sources SET signature = NULL;
DELETE FROM raw_parts;
DELETE FROM raw_log_cursors;
