-- How each worker or agent ended.
SELECT * EXCLUDE (time, start_time)
FROM _awp_rows_of('awp_workers', $scope, $run, $workflow)
LEFT JOIN (SELECT run_id, start_time FROM awp_runs) USING (run_id)
ORDER BY start_time, run_id, iteration, time, worker;
