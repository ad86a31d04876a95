-- The first and the last decision of the producer of $scope.
SELECT min(time) AS first_time, max(time) AS last_time
FROM decisions
WHERE producer = $scope.producer AND _selected($scope, time, resource_id, policy_id, tool)
  AND NOT _is_stray(producer, time);
