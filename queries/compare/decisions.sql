-- The decisions on the sides $before (0) and $after (1), which are two scopes. Those of every tool are
-- listed, as they show how deep conversations get; `chosen` marks the ones that a tool filter keeps.
-- Only a policy's traffic is matched by the calendar: other producers' trials are usually run one after the other.
WITH decided AS NOT MATERIALIZED (
    SELECT 'appa' AS producer, time, conversation, tool, outcome, duration_s, depth, policy_id, denial_kind,
           stuck, refused_by, resource_id, error_type, has_span, rule, cleared_depth, time AS calendar_time
    FROM checks
    UNION ALL BY NAME
    SELECT * FROM decisions WHERE producer <> 'appa'
)
SELECT _side_by_traits($before, $after, conversation, time, resource_id, policy_id, ($before.tools::VARCHAR[])[1]) AS side,
       $before.tools IS NULL OR coalesce(list_contains($before.tools::VARCHAR[], tool), false) AS chosen,
       conversation, tool, rule, depth, _hour_of_week(calendar_time) AS hour, duration_s, stuck, cleared_depth, has_span,
       stuck AND refused_by IS NULL AS stuck_unrefused,
       outcome = 'allowed' AS allowed,
       outcome = 'denied' AS denied,
       outcome = 'error' AS error,
       denial_kind = 'blocked' AS blocked,
       denial_kind = 'narrowing' AS narrowing,
       denial_kind = 'blocked' OR error_type = 'undeclared_tool' AS obstructed
FROM decided
WHERE producer = $before.producer AND side IS NOT NULL;
