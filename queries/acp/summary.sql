-- Sessions, turns, tool calls, permission requests, tokens and cost: by session, by agent, by the shared
-- dimensions, or in total.
WITH chosen AS (
    SELECT *, session_id AS conversation, NULL AS policy_id
    FROM _acp_activity
    WHERE _selected($scope, time, resource_id, NULL, NULL)
      AND (session_id IS NOT NULL OR NOT list_contains($by::VARCHAR[], 'session'))
), activity AS (
    SELECT {
               'by_session': _by($by, 'session', session_id), 'by_agent': _by($by, 'agent', agent_type),
               'by_hour': by_hour, 'by_day': by_day, 'by_week': by_week, 'by_cohort': by_cohort
           } AS key, *
    FROM _split('chosen', $by)
)
SELECT unnest(key), * EXCLUDE (key)
FROM _acp_figures(activity)
ORDER BY if(key.by_session IS NOT NULL, first_time, NULL), key;
