-- How many checks in $scope no re-evaluation can use, since they lack their conversation or their tool.
SELECT count(*)
FROM checks
WHERE (conversation IS NULL OR tool IS NULL) AND _selected($scope, time, resource_id, policy_id, tool);
