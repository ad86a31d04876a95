-- When each conversation made its first check.
SELECT min(time) AS time
FROM checks
WHERE conversation IS NOT NULL AND time IS NOT NULL AND _selected($scope, time, resource_id, policy_id, tool)
  AND NOT _is_stray('appa', time)
GROUP BY conversation;
