-- What would go: a row for each conversation, and one for the records that belong to none.
WITH counted AS (
    SELECT conversation, count(*) AS records, _timestamp(min(time_ns)) AS first_time, _timestamp(max(time_ns)) AS last_time
    FROM _gone
    GROUP BY conversation
), decided AS (
    SELECT _root(conversation) AS conversation, count(*) AS decisions FROM decisions GROUP BY 1
)
SELECT conversation, c.producer, g.first_time, g.last_time,
       CASE WHEN conversation IS NOT NULL THEN coalesce(decisions, 0) END AS decisions, g.records
FROM counted AS g
LEFT JOIN _conversations AS c USING (conversation)
LEFT JOIN decided USING (conversation)
ORDER BY conversation IS NULL, g.last_time, conversation;
