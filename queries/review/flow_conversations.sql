-- Conversations in which one agent ran $sinks[pair] after $sources[pair]: the latest of each pair, then the next.
WITH pairs AS (
    SELECT unnest($sources::VARCHAR[]) AS source, unnest($sinks::VARCHAR[]) AS sink,
           generate_subscripts($sinks::VARCHAR[], 1) AS pair
), reads AS (
    SELECT conversation, trajectory, tool AS source, min(depth) AS depth
    FROM checks
    WHERE outcome = 'allowed' AND tool IN (SELECT source FROM pairs)
    GROUP BY ALL
)
SELECT c.conversation, min(p.pair) AS pair, min(c.time) AS first_time, max(c.time) AS last_time
FROM checks AS c
JOIN pairs AS p ON p.sink = c.tool
JOIN reads AS r ON (r.conversation, r.trajectory, r.source) = (c.conversation, c.trajectory, p.source) AND r.depth < c.depth
WHERE c.outcome = 'allowed' AND _selected($scope, c.time, c.resource_id, c.policy_id, c.tool)
GROUP BY p.source, p.sink, c.conversation
ORDER BY row_number() OVER (PARTITION BY p.source, p.sink ORDER BY max(c.time) DESC, c.conversation), p.sink, p.source;
