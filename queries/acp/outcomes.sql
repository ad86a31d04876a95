-- Turns, tool calls or permission requests ($item) by kind and outcome, with the time that they took.
-- Each of the three lacks some of these columns, which are then NULL.
SELECT kind, tool_kind, outcome, error_type, count(*) AS items, count(DISTINCT session_id) AS sessions,
       quantile_cont(duration_s, 0.5) AS p50_s, quantile_cont(duration_s, 0.95) AS p95_s,
       quantile_cont(without_wait_s, 0.5) AS without_wait_p50_s,
       quantile_cont(without_wait_s, 0.95) AS without_wait_p95_s,
       quantile_cont(wait_s, 0.5) AS wait_p50_s, quantile_cont(wait_s, 0.95) AS wait_p95_s
FROM _acp_activity
WHERE item = $item AND _selected($scope, time, resource_id, NULL, NULL)
GROUP BY ALL
ORDER BY kind, tool_kind, outcome, error_type;
