-- The records that could not be read, each once however many files hold it. Only the first of a file are
-- listed: a last row counts the rest.
WITH listed AS (
    SELECT s.path AS file, r.* FROM raw_rejects AS r JOIN _current_sources AS s USING (source_id)
)
SELECT file AS name, *
FROM (
    SELECT file, line, "offset", 1::BIGINT AS count, reason AS detail
    FROM listed
    QUALIFY row_number() OVER (PARTITION BY digest ORDER BY file, line, "offset") = 1
    UNION ALL
    SELECT path, NULL, NULL, rejected - (SELECT count(*) FROM listed WHERE source_id = s.source_id) AS rest, 'more, not listed'
    FROM _current_sources AS s
    WHERE rest > 0
)
ORDER BY file, line NULLS LAST, "offset" NULLS LAST, detail;
