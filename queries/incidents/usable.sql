-- A row if some check in scope has what the search for incidents needs.
SELECT 1
FROM checks
WHERE conversation IS NOT NULL AND time IS NOT NULL AND _selected($scope, time, resource_id, policy_id, tool)
LIMIT 1;
