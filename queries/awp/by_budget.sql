-- Each run's use of each resource.
FROM _awp_rows_of('awp_budgets', $scope, $run, $workflow)
ORDER BY run_id, worker NULLS FIRST, resource, used, allowed;
