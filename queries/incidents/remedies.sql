-- The remedy attempts in which incidents are sought.
SELECT time, conversation, tool AS subject, duration_s AS seconds, outcome <> 'executed' AS failed
FROM remedies
WHERE conversation IS NOT NULL AND time IS NOT NULL AND NOT _is_stray('appa', time)
  AND _selected($scope, time, resource_id, policy_id, tool);
