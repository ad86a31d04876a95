-- The calls of $conversations, by the producer and depth under which `_timeline` has them.
SELECT 'appa' AS producer, c.conversation, c.depth, p.tool, p.call
FROM _checks AS c JOIN _logged_checks AS p ON p.root = c.conversation AND p.step = c.step
WHERE c.conversation IN (SELECT unnest($conversations::VARCHAR[]))
UNION ALL
SELECT 'claude-code', session, position, tool, call
FROM _transcript_calls
WHERE session IN (SELECT unnest($conversations::VARCHAR[]));
