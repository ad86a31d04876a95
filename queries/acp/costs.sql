-- Each session's cost per turn, beside the median of its agent's sessions.
WITH activity AS (
    SELECT session_id AS key, * FROM _acp_activity
    WHERE session_id IS NOT NULL AND _selected($scope, time, resource_id, NULL, NULL)
), costs AS (
    SELECT *, coalesce(cost_per_turn_usd > 0, false) AS is_judged
    FROM _acp_figures(activity)
    WHERE cost_usd IS NOT NULL
)
SELECT key AS session_id, agent_type, turns_with_cost, cost_usd, cost_per_turn_usd,
       median(cost_per_turn_usd) FILTER (is_judged) OVER (PARTITION BY agent_type) AS usual_cost_per_turn_usd,
       tokens_per_turn, first_time, last_time, is_judged
FROM costs
ORDER BY cost_per_turn_usd DESC NULLS LAST, session_id;
