-- Sessions, turns, tool calls, permission requests, tokens and cost, by $by: session, agent, day or total.
WITH activity AS (
    SELECT CASE $by WHEN 'session' THEN session_id WHEN 'agent' THEN agent_type
                    WHEN 'day' THEN time::DATE::VARCHAR END AS key, *
    FROM _acp_activity
    WHERE _selected($scope, time, service, env, NULL, NULL) AND (session_id IS NOT NULL OR $by <> 'session')
)
FROM _acp_figures(activity)
ORDER BY if($by = 'session', first_time, NULL), key;
