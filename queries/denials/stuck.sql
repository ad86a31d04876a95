-- One row per conversation and tool that it stayed stuck on. `reason` is that of the last attempt.
SELECT conversation, tool, count(*) AS attempts, arg_max(_reason(denial_kind, gaps, error_type), depth) AS reason,
       min(time) AS first_time, max(time) AS last_time, arg_max(policy_id, depth) AS policy_id
FROM checks
WHERE stuck AND _selected($scope, time, resource_id, policy_id, tool)
GROUP BY conversation, tool
ORDER BY attempts DESC, first_time, conversation, tool;
