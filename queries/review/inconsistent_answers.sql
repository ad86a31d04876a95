-- The conversations in which $annotator answered a call of $tool that it also answered otherwise.
SELECT DISTINCT conversation
FROM (
    SELECT c.conversation
    FROM _checks AS c
    JOIN _logged_checks AS p ON p.root = c.conversation AND p.step = c.step
    WHERE p.annotator = $annotator AND c.tool = $tool
      AND _selected($scope, _timestamp(c.time_ns), c.resource_id, c.policy_id, c.tool)
    QUALIFY min(p.annotation) OVER (PARTITION BY p.call) <> max(p.annotation) OVER (PARTITION BY p.call)
)
ORDER BY conversation;
