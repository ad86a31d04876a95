-- A row if a decision, a turn, a run or a metric point lies in both of the scopes $before and $after.
SELECT 1
FROM (
    SELECT time, resource_id, policy_id, tool, conversation FROM decisions WHERE producer = $before.producer
    UNION ALL
    SELECT time, resource_id, NULL, NULL, conversation FROM _work WHERE producer = $before.producer
    UNION ALL
    SELECT time, resource_id, NULL, NULL, NULL FROM _metric_increments WHERE $before.producer = 'appa'
)
WHERE _selected($before, time, resource_id, policy_id, tool) AND _selected($after, time, resource_id, policy_id, tool)
  AND _has_traits($before, conversation) AND _has_traits($after, conversation)
LIMIT 1;
