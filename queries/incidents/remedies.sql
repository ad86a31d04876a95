-- The remedy attempts in which incidents are sought. An authority's no is the policy working, and no failure.
SELECT time, conversation, tool AS subject, duration_s AS seconds,
       outcome <> 'executed' AND answer IS DISTINCT FROM 'refused' AS failed
FROM (SELECT _timestamp(time_ns) AS time, * FROM _remedies)
WHERE conversation IS NOT NULL AND time IS NOT NULL AND NOT _is_stray('appa', time)
  AND _selected($scope, time, resource_id, policy_id, tool);
