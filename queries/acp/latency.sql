-- How long turns and tool calls took, with and without the wait for permission, and that wait itself.
WITH timed AS (
    SELECT item, if(item = 'permission', wait_s, duration_s) AS seconds, without_wait_s
    FROM _acp_activity
    WHERE item IN ('turn', 'tool_call', 'permission') AND _selected($scope, time, resource_id, NULL, NULL)
)
SELECT item, count(*) AS items, count(seconds) AS timed,
       quantile_cont(seconds, 0.5) AS p50_s, quantile_cont(seconds, 0.95) AS p95_s, max(seconds) AS max_s,
       quantile_cont(without_wait_s, 0.5) AS without_wait_p50_s,
       quantile_cont(without_wait_s, 0.95) AS without_wait_p95_s
FROM timed
GROUP BY item
ORDER BY item DESC;
