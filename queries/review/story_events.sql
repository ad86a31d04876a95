-- The events of $conversations, for their stories. Of details only APPA's are kept, and no report's message,
-- so that nothing an agent wrote reaches the page this way.
SELECT t.producer, t.conversation, t.depth, t.time, t.trajectory, t.event, t.name, t.outcome, t.duration_s,
       CASE WHEN t.producer = 'appa' THEN t.detail END AS detail, c.denial_kind, r.lowered
FROM _timeline AS t
LEFT JOIN checks AS c ON t.event = 'check' AND (c.conversation, c.depth) = (t.conversation, t.depth)
LEFT JOIN recorded_checks AS r ON (r.conversation, r.depth) = (c.conversation, c.depth)
WHERE t.conversation IN (SELECT unnest($conversations::VARCHAR[])) AND t.event <> 'report'
ORDER BY t.conversation,
         coalesce(t.time, max(t.time) OVER (PARTITION BY t.conversation ORDER BY t.position), '-infinity'),
         t.position, t.event, t.name, t.outcome, t.trajectory, t.duration_s;
