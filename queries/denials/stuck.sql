-- One row per conversation and tool that it stayed stuck on. `reason` is that of the last attempt, and so is `rule`,
-- which only the event log records. `refused_by` is set if an authority refused every one of these blocks.
SELECT conversation, tool, count(*) AS attempts, arg_max(_reason(denial_kind, gaps, error_type), depth) AS reason,
       CASE WHEN count(refused_by) = count(*) THEN min(refused_by) END AS refused_by, arg_max_null(rule, depth) AS rule,
       min(time) AS first_time, max(time) AS last_time, arg_max(policy_id, depth) AS policy_id
FROM checks
WHERE stuck AND _selected($scope, time, resource_id, policy_id, tool)
GROUP BY conversation, tool
ORDER BY attempts DESC, first_time, conversation, tool;
