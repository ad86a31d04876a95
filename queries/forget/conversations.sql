-- A conversation whose last check only the event log shows may have ended at any time.
CREATE OR REPLACE TEMP TABLE _conversations AS
WITH undated AS (
    SELECT conversation FROM _checks GROUP BY conversation HAVING arg_max_null(time_ns, depth) IS NULL
)
SELECT conversation, min(producer) FILTER (name IS NOT NULL) AS producer, count(*) AS records,
       _timestamp(min(time_ns)) AS first_time,
       CASE WHEN conversation NOT IN (FROM undated WHERE conversation IS NOT NULL) THEN _timestamp(max(time_ns)) END AS last_time
FROM _records
WHERE conversation IS NOT NULL
GROUP BY conversation;
