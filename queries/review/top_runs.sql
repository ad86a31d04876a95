-- AWP's top-level runs, those with the most tokens first.
SELECT run_id, workflow, status, reason, succeeded, has_ended, start_time, end_time
FROM _awp_rows_of('_awp_top_runs', $scope, NULL, NULL)
ORDER BY tokens DESC NULLS LAST, run_id;
