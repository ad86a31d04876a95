-- When each external first and last gave no answer (silent), and was slow.
SELECT name, role, trouble, min(time) AS first_time, max(time) AS last_time
FROM external_calls, (VALUES ('silent'), ('slow')) AS troubles(trouble)
WHERE if(trouble = 'silent', outcome = 'no_answer', duration_s >= _slow_call_s())
  AND _selected($scope, time, resource_id, policy_id, tool)
GROUP BY ALL;
