-- Denials with no waiting time: only the refusal was loaded, not the request.
SELECT count(*)
FROM decisions
WHERE producer = $scope.producer AND outcome = 'denied' AND duration_s IS NULL
  AND _selected($scope, time, resource_id, policy_id, tool);
