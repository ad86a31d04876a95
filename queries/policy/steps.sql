-- Every step of each conversation that has a call in $scope, with numbers for conversations and trajectories.
-- The calls outside the scope come too, with `counted` false: they set the label that later calls meet.
-- `link` is a sender's number, or else ties a call to its end. Steps with the same `shape` are walked alike.
WITH conversations AS (
    SELECT conversation, row_number() OVER (ORDER BY conversation)::INTEGER AS number
    FROM _decisions
    WHERE producer = $producer AND conversation IS NOT NULL AND _selected($scope, time, resource_id, policy_id, tool)
    GROUP BY conversation
), steps AS MATERIALIZED (
    SELECT * EXCLUDE (producer, time, call_id, resource_id, policy_id, is_own),
           coalesce(is_own AND _selected($scope, time, resource_id, policy_id, tool), false) AS counted,
           coalesce(NOT list_contains($policies::VARCHAR[], policy_id), false) AS has_other_policy
    FROM _steps JOIN conversations USING (conversation)
    WHERE producer = $producer
), other_policies AS (
    SELECT number, min(depth) AS from_depth FROM steps WHERE ran AND has_other_policy GROUP BY number
), subagents AS (
    SELECT number, trajectory, row_number() OVER (PARTITION BY number ORDER BY min(depth), trajectory)::INTEGER AS subagent
    FROM steps
    WHERE trajectory <> conversation
    GROUP BY number, trajectory
), described AS (
    SELECT s.* EXCLUDE (conversation, trajectory, sender, call_depth, has_other_policy),
           coalesce(own.subagent, 0) AS trajectory,
           CASE WHEN s.sender IS NULL THEN call_depth ELSE coalesce(sending.subagent, 0) END AS link,
           record IS NOT NULL AND has_other_policy AS under_other_policy,
           record IS NULL AND kind = 'call' AND coalesce(depth >= from_depth, false) AS follows_other_policy
    FROM steps AS s
    LEFT JOIN other_policies USING (number)
    LEFT JOIN subagents AS own ON own.number = s.number AND own.trajectory = s.trajectory
    LEFT JOIN subagents AS sending ON sending.number = s.number AND sending.trajectory = s.sender
)
SELECT number AS conversation, * EXCLUDE (number, depth, rank),
       hash(concat_ws(chr(31), kind, 'tool', tool, ran, 'decision', decision, gaps, 'succeeded', succeeded, 'remedy', remedied,
                      'retry', retried, 'stuck', stuck, refused_by, 'record', record, arguments IS NULL, counted,
                      under_other_policy, follows_other_policy, closes, 'effects', effects, sanitized,
                      'origin', origin, label)) AS shape
FROM described
ORDER BY number, depth, rank NULLS FIRST;
