-- The forgotten conversations that are active again in an import, as `_went_on`. The event log has no times, so
-- there a further call shows it. Those that were forgotten for their age are no longer marked.
CREATE OR REPLACE TEMP TABLE _went_on AS
WITH logged AS (
    SELECT root AS conversation, count(*) AS checks, max(step) AS last_step FROM raw_proposals GROUP BY root
), arriving AS (
    SELECT conversation, max(time_ns) AS last_ns, list(DISTINCT name) || [conversation] AS ids
    FROM _records
    WHERE conversation IS NOT NULL
    GROUP BY conversation
)
SELECT DISTINCT conversation, f.mark, f.by_age, NOT f.went_on AS is_news
FROM (SELECT conversation, last_ns, unnest(ids) AS id FROM arriving) AS a
JOIN _forgotten_ids AS f ON f.mark = _mark('id', a.id)
LEFT JOIN logged AS l USING (conversation)
WHERE f.went_on OR a.last_ns >= f.quiet_from_ns
   OR coalesce(l.last_step > f.last_step, f.checks > 0 AND l.checks > f.checks);

DELETE FROM _marks WHERE mark IN (SELECT mark FROM _went_on WHERE by_age);

SELECT count(DISTINCT conversation) FROM _went_on WHERE by_age AND is_news;
