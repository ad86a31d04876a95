-- How many calls in $scope cannot be walked, since they lack their conversation or their tool.
SELECT count(*)
FROM _decisions
WHERE producer = $producer AND (conversation IS NULL OR tool IS NULL)
  AND _selected($scope, time, resource_id, policy_id, tool);
