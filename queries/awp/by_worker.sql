-- How each worker or agent ended, and its traced tokens.
SELECT w.* EXCLUDE (time), t.traced_tokens, t.repair_tokens
FROM _awp_rows_of('awp_workers', $scope, $run, $workflow) AS w
LEFT JOIN _awp_worker_tokens AS t ON t.run_id = w.run_id AND t.worker = w.worker AND t.iteration IS NOT DISTINCT FROM w.iteration
LEFT JOIN awp_runs AS r ON r.run_id = w.run_id
ORDER BY r.start_time, w.run_id, w.iteration, w.time, w.worker;
