-- Every check of each conversation that has one in $scope, reduced to what a replay needs.
-- The checks outside the scope come too, with `counted` false: they set the label that later calls meet.
WITH conversations AS (
    SELECT conversation, row_number() OVER (ORDER BY conversation)::INTEGER AS number
    FROM checks
    WHERE conversation IS NOT NULL AND _selected($scope, time, resource_id, policy_id, tool)
    GROUP BY conversation
), other_policies AS (
    SELECT conversation, min(depth) AS from_depth
    FROM checks
    WHERE outcome = 'allowed' AND NOT list_contains($policies::VARCHAR[], policy_id)
    GROUP BY conversation
), subagents AS (
    SELECT conversation, trajectory,
           row_number() OVER (PARTITION BY conversation ORDER BY min(depth))::INTEGER AS lane
    FROM checks
    WHERE trajectory <> conversation
    GROUP BY conversation, trajectory
), placed AS NOT MATERIALIZED (
    -- A check that only a log shows is taken for the root's.
    SELECT * REPLACE (coalesce(trajectory, conversation) AS trajectory) FROM checks
), denials AS (
    SELECT conversation, trajectory, tool, time_ns, offers FROM placed WHERE outcome = 'denied'
), grants AS (
    -- An executed remedy is good for one call of its tool. One that matches no denial is a later step
    -- of the denial before it. Where the offers were not exported, any denial may have been remedied.
    SELECT conversation, coalesce(trajectory, conversation) AS trajectory, tool, time_ns
    FROM remedies
    WHERE outcome = 'executed' AND matched
    UNION ALL
    SELECT r.conversation, d.trajectory, d.tool, r.time_ns
    FROM (FROM remedies WHERE outcome = 'executed' AND NOT matched) AS r
    ASOF JOIN denials AS d ON d.conversation = r.conversation AND d.time_ns <= r.time_ns
    UNION ALL
    SELECT conversation, trajectory, tool, time_ns + 1::UBIGINT FROM denials WHERE offers IS NULL
), ledger AS (
    SELECT *, sum(amount) OVER (
        PARTITION BY conversation, trajectory, tool ORDER BY time_ns, depth NULLS FIRST ROWS UNBOUNDED PRECEDING
    ) AS balance
    FROM (
        SELECT conversation, trajectory, tool, time_ns, NULL AS depth, 1 AS amount FROM grants
        UNION ALL
        SELECT conversation, trajectory, tool, time_ns, depth, -1
        FROM placed SEMI JOIN grants USING (conversation, trajectory, tool)
        WHERE outcome = 'allowed'
    )
), remedied AS (
    -- A call that found no grant to use takes the balance to a new low.
    SELECT conversation, depth
    FROM ledger
    QUALIFY depth IS NOT NULL AND balance >= least(0, min(balance) OVER (
        PARTITION BY conversation, trajectory, tool ORDER BY time_ns, depth NULLS FIRST
        ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
    ))
)
SELECT number AS conversation, coalesce(s.lane, 0) AS lane, c.tool,
       coalesce(c.denial_kind, c.outcome) AS was,
       CASE WHEN c.denial_kind = 'blocked' THEN array_to_string(c.gaps, ' ')
            WHEN c.error_type = 'undeclared_tool' THEN c.error_type ELSE '' END AS gaps,
       r.depth IS NOT NULL AS remedied,
       coalesce(c.stuck, false) AS stuck,
       coalesce(c.depth >= o.from_depth, false) AS moved,
       coalesce(_selected($scope, c.time, c.resource_id, c.policy_id, c.tool), false) AS counted
FROM checks AS c
JOIN conversations USING (conversation)
LEFT JOIN other_policies AS o USING (conversation)
LEFT JOIN subagents AS s USING (conversation, trajectory)
LEFT JOIN remedied AS r USING (conversation, depth)
WHERE c.tool IS NOT NULL
ORDER BY number, c.depth;
