-- Forget which parts of large files were loaded, so that all are decoded again.
DELETE FROM raw_parts;
