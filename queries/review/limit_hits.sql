-- The top-level runs that reached a limit, the newest first.
SELECT workflow, setting, allowed, run_id
FROM _awp_rows_of('_awp_limits', $scope, NULL, NULL)
WHERE is_hit
ORDER BY start_time DESC, run_id, setting;
