-- One conversation, in order. An event with no time follows the check before it.
SELECT time, producer, conversation, trajectory, event, name, outcome, duration_s, detail, depth, policy_id
FROM _timeline
WHERE conversation = $conversation AND ($producer IS NULL OR producer = $producer)
ORDER BY CASE WHEN time IS NOT NULL OR position IS NULL OR producer <> 'appa' THEN time
              ELSE coalesce(max(time) OVER (ORDER BY position), '-infinity') END,
         position, event, name, outcome, trajectory, detail, duration_s;
