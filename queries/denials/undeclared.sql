-- Tools that agents called and the policy does not name. APPA reports these as errors, not denials.
WITH refused AS (
    SELECT tool, count(*) AS checks, nullif(count(DISTINCT conversation), 0) AS conversations,
           CASE WHEN count(stuck) > 0 THEN count(DISTINCT conversation) FILTER (stuck) END AS stuck_conversations,
           min(time) AS first_time, max(time) AS last_time,
           list_sort(list_distinct(list(DISTINCT policy_id))) AS policy_ids
    FROM checks
    WHERE error_type = 'undeclared_tool' AND _selected($scope, time, resource_id, policy_id, tool)
    GROUP BY tool
), decided AS (
    SELECT tool, max(time) AS time FROM checks WHERE outcome IN ('allowed', 'denied') GROUP BY tool
)
SELECT r.*, CASE WHEN r.tool IS NOT NULL THEN coalesce(d.time > r.last_time, false) END AS declared_since
FROM refused AS r
LEFT JOIN decided AS d USING (tool)
ORDER BY conversations DESC NULLS LAST, checks DESC, tool;
