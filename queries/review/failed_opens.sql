-- When an ACP session first and last failed to open.
SELECT min(time) AS first_time, max(time) AS last_time
FROM acp_opens
WHERE outcome = 'failed' AND _selected($scope, time, resource_id, NULL, NULL);
