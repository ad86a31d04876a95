-- Whether the sources from $first_source on only added a little: they replaced no older span or log,
-- and hold at most a fifth of all. The runtime's own records have no traces by which to find those affected.
SELECT count(*) FILTER (source_id >= $first_source) * 5 <= count(*)
   AND NOT EXISTS (FROM raw_proposals) AND NOT EXISTS (FROM raw_policy_texts)
   AND NOT EXISTS (FROM raw_stderr_lines) AND NOT EXISTS (FROM _keyed_copies)
   AND NOT EXISTS (FROM _copies WHERE dropped AND kind IN ('spans', 'logs') AND source_id < $first_source)
FROM (SELECT source_id FROM raw_spans UNION ALL SELECT source_id FROM raw_logs);
