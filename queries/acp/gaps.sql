-- What the loaded files lack, for the notes under a result.
SELECT count(*) FILTER (item = 'turn') AS turns,
       count(*) FILTER (item = 'turn' AND total_tokens IS NULL AND tokens_reported_as IS NULL) AS without_usage,
       count(*) FILTER (item = 'turn' AND duration_s IS NULL AND outcome NOT IN ('coalesced', 'unfinished'))
           AS without_start,
       count(*) FILTER (session_id IS NULL AND item <> 'unassigned') AS without_session,
       count(DISTINCT session_id) FILTER (cost_reported_as = 'per_turn') AS cost_per_turn,
       count(*) FILTER (unassigned_cost IS NOT NULL OR (tokens_reported_as = 'running_total' AND total_tokens IS NULL))
           AS unassigned,
       count(DISTINCT session_id) FILTER (cost_restarted) AS cost_restarted,
       count(DISTINCT session_id) FILTER (tokens_reported_as = 'running_total') AS token_totals,
       count(DISTINCT session_id) FILTER (tokens_reported_as = 'unclear') AS tokens_unclear,
       coalesce(sum(unclear_tokens), 0)::BIGINT AS unclear_sum
FROM _acp_activity
LEFT JOIN (SELECT turn_id, 'turn' AS item, total_tokens AS unclear_tokens FROM _acp_tokens WHERE is_own IS NULL) USING (turn_id, item)
WHERE _selected($scope, time, resource_id, NULL, NULL);
