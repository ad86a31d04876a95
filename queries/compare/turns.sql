-- ACP's turns on the sides $before (0) and $after (1). Sessions are numbered from 1; 0 holds the turns that
-- name none. A column is NULL where a turn does not record it.
WITH requests AS (
    SELECT turn_id, count(*) AS requests FROM acp_permissions GROUP BY turn_id
)
SELECT _side_by_traits($before, $after, session_id, time, resource_id, NULL, NULL) AS side,
       CASE WHEN session_id IS NULL THEN 0 ELSE dense_rank() OVER (ORDER BY session_id NULLS LAST) END AS conversation,
       outcome = 'failed' AS failed, total_tokens, cost_usd, coalesce(requests, 0) AS requests, wait_s, duration_s,
       CASE WHEN tokens_reported_as = 'unclear' THEN 'leaves out the sessions whose token counts may be running totals' END AS tokens_doubt,
       CASE WHEN cost_currency <> 'USD' THEN 'cost in other currencies is left out' END AS cost_doubt
FROM acp_turns LEFT JOIN requests USING (turn_id)
ORDER BY conversation, time, turn_id;
