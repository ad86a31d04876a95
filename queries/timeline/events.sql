-- One conversation, in order.
SELECT time, producer, conversation, trajectory, event, name, outcome, duration_s, detail, depth, policy_id
FROM _timeline
WHERE conversation = $conversation AND ($producer IS NULL OR producer = $producer)
ORDER BY time, position, event, name, outcome, trajectory, detail, duration_s;
