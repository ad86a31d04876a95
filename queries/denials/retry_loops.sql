-- The episodes with at least $loop denials, longest first.
SELECT time, conversation, trajectory, tool, policy_id, denial_kind, denials, blocked, resolved, remedied, duration_s
FROM episodes
WHERE denials >= $loop AND _selected($scope, time, resource_id, policy_id, tool)
ORDER BY denials DESC, time, conversation, trajectory, tool;
