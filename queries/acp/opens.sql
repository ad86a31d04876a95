-- Attempts to open a session by agent, action, outcome and cause; failures first.
SELECT agent_type, action, outcome, cause, count(*) AS opens, max(time) AS last_time
FROM acp_opens
WHERE _selected($scope, time, resource_id, NULL, NULL)
GROUP BY ALL
ORDER BY outcome, agent_type, action, cause;
