-- Whether the sources from $first_source on hold some spans or logs, but at most a fifth of all.
SELECT count(*) FILTER (source_id >= $first_source) BETWEEN 1 AND count(*) / 5
FROM (SELECT source_id FROM raw_spans UNION ALL SELECT source_id FROM raw_logs);
