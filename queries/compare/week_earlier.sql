-- The periods of the sides $before and $after, moved back by a week, with the decisions that were made then
-- and their policies. $everything is their scope without its policies and its period.
WITH periods AS (
    SELECT _side($before, $after, time, resource_id, policy_id, tool) AS side,
           min(time) - INTERVAL 7 DAY AS since, max(time) - INTERVAL 7 DAY + INTERVAL 1 SECOND AS until
    FROM decisions
    WHERE producer = $before.producer AND NOT _is_stray($before.producer, time)
    GROUP BY side
    HAVING side IS NOT NULL
)
SELECT since, until, count(time) AS decisions, list(DISTINCT policy_id) FILTER (policy_id IS NOT NULL) AS policy_ids
FROM periods
LEFT JOIN (
    FROM decisions WHERE producer = $before.producer AND _selected($everything, time, resource_id, policy_id, tool)
) ON time >= since AND time < until
GROUP BY side, since, until
ORDER BY side;
