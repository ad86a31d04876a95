-- A row if a decision or a metric point lies in both of the scopes $before and $after.
SELECT 1
FROM (
    SELECT time, service, env, policy_id, tool FROM decisions WHERE producer = $before.producer
    UNION ALL
    SELECT time, service, env, NULL, NULL FROM _metric_increments WHERE $before.producer = 'appa'
)
WHERE _selected($before, time, service, env, policy_id, tool) AND _selected($after, time, service, env, policy_id, tool)
LIMIT 1;
