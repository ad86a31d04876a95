-- For each value of each resource attribute and each trouble, the conversations with that value and those of
-- them that met the trouble. A conversation belongs to the resource that made most of its checks.
WITH selected AS NOT MATERIALIZED (
    FROM checks WHERE conversation IS NOT NULL AND _selected($scope, time, resource_id, policy_id, tool)
), usual AS (
    SELECT tool, quantile_disc(duration_s, 0.25) AS quick FROM selected GROUP BY tool
), stints AS (
    SELECT conversation, resource_id, count(*) AS checks, bool_or(stuck) AS stuck, bool_or(outcome = 'error') AS error,
           count(duration_s) AS timed, count(*) FILTER (_is_unusually_slow(duration_s, quick, 2)) AS slow
    FROM selected AS s
    JOIN usual AS u ON u.tool IS NOT DISTINCT FROM s.tool
    GROUP BY conversation, resource_id
), conversations AS (
    SELECT conversation, arg_max_null(resource_id, (checks, resource_id)) AS resource_id,
           bool_or(stuck) IS TRUE AS stuck, bool_or(error) IS TRUE AS error,
           CASE WHEN sum(timed) > 0 THEN 2 * sum(slow) > sum(timed) END AS slow
    FROM stints
    GROUP BY conversation
), asked AS (
    SELECT conversation, bool_or(outcome = 'no_answer') AS unanswered
    FROM external_calls
    WHERE _selected($scope, time, resource_id, policy_id, tool)
    GROUP BY conversation
), troubles AS (
    -- Where a trouble is NULL the conversation could not meet it, and has no row.
    SELECT *, count(*) OVER of_trouble AS all_conversations, count(*) FILTER (met) OVER of_trouble AS all_affected
    FROM (FROM conversations LEFT JOIN asked USING (conversation))
        UNPIVOT (met FOR trouble IN (stuck, unanswered, error, slow))
    WINDOW of_trouble AS (PARTITION BY trouble)
)
SELECT name, value, trouble, count(*) AS conversations, all_conversations, all_affected,
       coalesce(list(conversation) FILTER (met), []) AS affected
FROM troubles
JOIN _cohort_values USING (resource_id)
GROUP BY name, value, trouble, all_conversations, all_affected
HAVING count(*) < all_conversations
ORDER BY name LIKE 'resource.%', name, value, trouble;
