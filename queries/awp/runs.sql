-- One row per run, oldest first, each followed by its sub-runs.
SELECT r.* EXCLUDE (service, env, resource_id)
FROM _awp_chosen($scope, $run, $workflow) AS r
JOIN _awp_lineage AS l USING (run_id)
LEFT JOIN awp_runs AS top ON top.run_id = r.root_run_id
ORDER BY coalesce(top.start_time, r.start_time), l.path;
