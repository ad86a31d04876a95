-- When one agent first and last ran $sinks[i] after $sources[i], for any i.
WITH pairs AS (
    SELECT unnest($sources::VARCHAR[]) AS source, unnest($sinks::VARCHAR[]) AS sink
), reads AS (
    SELECT conversation, trajectory, tool AS source, min(depth) AS depth
    FROM checks
    WHERE outcome = 'allowed' AND tool IN (SELECT source FROM pairs)
    GROUP BY ALL
)
SELECT min(c.time) AS first_time, max(c.time) AS last_time
FROM checks AS c
JOIN pairs AS p ON p.sink = c.tool
JOIN reads AS r ON (r.conversation, r.trajectory, r.source) = (c.conversation, c.trajectory, p.source) AND r.depth < c.depth
WHERE c.outcome = 'allowed' AND _selected($scope, c.time, c.resource_id, c.policy_id, c.tool);
