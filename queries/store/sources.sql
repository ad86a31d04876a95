-- What each file came to when it was read, by the signature of the file, the readers and the options.
SELECT signature, path, format, spans, logs, metric_points, documents, rejected, warnings, skipped
FROM raw_sources
WHERE signature IS NOT NULL
ORDER BY source_id;
