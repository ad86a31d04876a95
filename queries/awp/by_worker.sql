-- How each worker or agent ended.
SELECT * EXCLUDE (time)
FROM _awp_rows_of('awp_workers', $scope, $run, $workflow)
ORDER BY run_id, iteration, time, worker;
