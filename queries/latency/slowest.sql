-- The $count decisions that took longest.
SELECT time, conversation, tool, outcome, depth, duration_s,
       CASE WHEN external_s IS NOT NULL THEN duration_s - least(external_s, duration_s) END AS own_s, external_s,
       policy_id, trace_id, span_id
FROM _decisions
WHERE producer = $producer AND duration_s IS NOT NULL AND _selected($scope, time, resource_id, policy_id, tool)
ORDER BY duration_s DESC, time_ns, conversation, depth, tool
LIMIT $count;
