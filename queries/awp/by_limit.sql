-- How near each workflow's runs came to each limit. A limit that was changed has a row for each value.
SELECT workflow, setting, allowed, count(*) AS runs, count(*) FILTER (is_hit) AS runs_at_limit, max(used) AS most_used,
       median(used) / allowed AS median_used_share, max(used) / allowed AS most_used_share,
       max(start_time) = max(max(start_time)) OVER (PARTITION BY workflow, setting) AS is_current
FROM _awp_rows_of('_awp_limits', $scope, $run, $workflow)
GROUP BY workflow, setting, allowed
ORDER BY runs_at_limit / runs DESC, most_used_share DESC, workflow, setting, allowed;
