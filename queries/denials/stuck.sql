-- One row per conversation and tool that it stayed stuck on. `reason` is that of the last attempt, and so is `rule`,
-- which only the event log records. `refused_by` is set if an authority refused every one of these blocks.
SELECT conversation, c.tool, count(*) AS attempts, arg_max(_reason(c.denial_kind, c.gaps, error_type), depth) AS reason,
       CASE WHEN count(refused_by) = count(*) THEN min(refused_by) END AS refused_by, arg_max_null(p.rule, depth) AS rule,
       min(time) AS first_time, max(time) AS last_time, arg_max(c.policy_id, depth) AS policy_id
FROM (SELECT *, _timestamp(time_ns) AS time FROM _checks) AS c
LEFT JOIN _logged_checks AS p ON p.root = c.conversation AND p.step = c.step
WHERE stuck AND _selected($scope, time, resource_id, c.policy_id, c.tool)
GROUP BY conversation, c.tool
ORDER BY attempts DESC, first_time, conversation, c.tool;
