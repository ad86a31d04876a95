-- For each value of each resource attribute that has several, the conversations with it and what they met.
-- Attributes with more than $most_values values, such as process ids, name no cohorts.
WITH met AS (
    SELECT conversation, max(resource_id) AS resource_id, coalesce(bool_or(stuck), false) AS stuck,
           bool_or(outcome = 'error') IS TRUE AS error
    FROM checks
    WHERE conversation IS NOT NULL AND _selected($scope, time, resource_id, policy_id, tool)
    GROUP BY conversation
)
SELECT name, value, count(*) AS conversations, (SELECT count(*) FROM met) AS all_conversations,
       coalesce(list(conversation ORDER BY conversation) FILTER (stuck), []) AS stuck,
       (SELECT count(*) FILTER (stuck) FROM met) AS all_stuck,
       coalesce(list(conversation ORDER BY conversation) FILTER (error), []) AS error,
       (SELECT count(*) FILTER (error) FROM met) AS all_error
FROM met
JOIN _cohort_values USING (resource_id)
GROUP BY name, value
QUALIFY count(*) OVER (PARTITION BY name) <= $most_values AND conversations < all_conversations
ORDER BY name LIKE 'resource.%', name, value;
