-- The views show an id that several machines share as ID@machine. It is forgotten on all of them at once.
CREATE OR REPLACE TEMP TABLE _shared_ids AS
SELECT root || '@' || machine AS shown, root
FROM (SELECT DISTINCT root, source_id FROM raw_stderr_lines UNION SELECT DISTINCT root, source_id FROM raw_proposals)
JOIN raw_sources USING (source_id)
WHERE shown IN (SELECT conversation FROM _checks)
GROUP BY ALL;
CREATE OR REPLACE TEMP MACRO _root(id) AS coalesce((SELECT min(root) FROM _shared_ids WHERE shown = id), id);

-- A conversation whose last check only the event log shows may have ended at any time.
CREATE OR REPLACE TEMP TABLE _conversations AS
WITH undated AS (
    SELECT _root(conversation) AS conversation FROM _checks GROUP BY _checks.conversation HAVING arg_max_null(time_ns, depth) IS NULL
)
SELECT conversation, min(producer) FILTER (name IS NOT NULL) AS producer, count(*) AS records,
       _timestamp(min(time_ns)) AS first_time,
       CASE WHEN conversation NOT IN (FROM undated WHERE conversation IS NOT NULL) THEN _timestamp(max(time_ns)) END AS last_time
FROM _records
WHERE conversation IS NOT NULL
GROUP BY conversation;
