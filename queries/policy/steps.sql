-- Every step of each conversation that has a check in $scope, reduced to what a walk needs: its checks, and
-- the moves that the event log shows between them.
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
           row_number() OVER (PARTITION BY conversation ORDER BY min(depth), trajectory)::INTEGER AS lane
    FROM (
        SELECT conversation, trajectory, depth FROM checks
        UNION ALL
        SELECT root, trajectory, NULL FROM _logged_facts WHERE kind = 'opened'
    )
    WHERE trajectory <> conversation
    GROUP BY conversation, trajectory
), placed AS NOT MATERIALIZED (
    -- The checks of which the event log does not say whether a remedy let them run. One that only an OTLP
    -- log shows is taken for the root's.
    SELECT * REPLACE (coalesce(trajectory, conversation) AS trajectory)
    FROM _checks SEMI JOIN conversations USING (conversation)
    WHERE step IS NULL
), denials AS (
    SELECT conversation, trajectory, tool, time_ns, offers FROM placed WHERE outcome = 'denied'
), grants AS (
    -- An executed remedy is good for one call of its tool. One that matches no denial is a later step
    -- of the denial before it. Where the offers were not exported, any denial may have been remedied.
    SELECT conversation, coalesce(trajectory, conversation) AS trajectory, tool, time_ns
    FROM remedies
    WHERE outcome = 'executed' AND matched AND time_ns IS NOT NULL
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
), retried AS (
    SELECT DISTINCT root, step
    FROM (SELECT root, step, unnest(offers) AS offer FROM _logged_checks WHERE dispatch IS NULL)
    SEMI JOIN (SELECT root, retry_of AS offer FROM _logged_checks) USING (root, offer)
), own_checks AS (
    SELECT number, c.conversation, coalesce(s.lane, 0) AS lane, c.depth, c.step, p.dispatch, c.tool,
           coalesce(c.denial_kind, c.outcome) AS was,
           CASE WHEN c.denial_kind = 'blocked' THEN coalesce(array_to_string(c.gaps, ' '), '')
                WHEN c.error_type = 'undeclared_tool' THEN c.error_type ELSE '' END AS gaps,
           r.depth IS NOT NULL OR p.remedy IS NOT NULL AS remedied,
           coalesce(c.stuck, false) AS stuck,
           c.step IS NULL AND coalesce(c.depth >= o.from_depth, false) AS moved,
           coalesce(_selected($scope, _timestamp(c.time_ns), c.resource_id, c.policy_id, c.tool), false) AS counted,
           p.record, t.step IS NOT NULL AS retried,
           c.step IS NOT NULL AND coalesce(NOT list_contains($policies::VARCHAR[], c.policy_id), false) AS "foreign",
           p.call  -- by which store/arguments.py finds its arguments
    FROM _checks AS c
    JOIN conversations USING (conversation)
    LEFT JOIN other_policies AS o USING (conversation)
    LEFT JOIN subagents AS s USING (conversation, trajectory)
    LEFT JOIN remedied AS r USING (conversation, depth)
    LEFT JOIN _check_records AS p ON p.root = c.conversation AND p.step = c.step
    LEFT JOIN retried AS t ON t.root = c.conversation AND t.step = c.step
    WHERE c.tool IS NOT NULL
), steps AS (
    SELECT * EXCLUDE (conversation, step, dispatch), CASE WHEN dispatch IS NOT NULL THEN depth END AS link FROM own_checks
    UNION ALL BY NAME
    -- A move comes right after the last check before it that the event log has.
    SELECT v.number, coalesce(s.lane, 0) AS lane, coalesce(earlier.depth, 0) AS depth, m.step AS move_step, m.move,
           CASE WHEN m.sender IS NULL THEN ended.depth ELSE coalesce(sender.lane, 0) END AS link
    FROM _moves AS m
    JOIN conversations AS v ON v.conversation = m.root
    ASOF LEFT JOIN (FROM own_checks WHERE step IS NOT NULL) AS earlier
        ON earlier.conversation = m.root AND earlier.step < m.step
    LEFT JOIN subagents AS s ON s.conversation = m.root AND s.trajectory = m.trajectory
    LEFT JOIN subagents AS sender ON sender.conversation = m.root AND sender.trajectory = m.sender
    LEFT JOIN own_checks AS ended ON ended.conversation = m.root AND ended.dispatch = m.dispatch
)
SELECT number AS conversation, * EXCLUDE (number, depth, move_step)
FROM steps
ORDER BY number, depth, move_step NULLS FIRST;
