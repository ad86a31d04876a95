-- One conversation, in order. An event with no time follows the check before it.
WITH recorded AS (
    SELECT 'appa' AS producer, 'check' AS event, depth, rule, label, lowered, label_after, result
    FROM recorded_checks
    WHERE conversation = $conversation
), events AS (
    SELECT * REPLACE (nullif(concat_ws('; ',
               detail, CASE WHEN result = 'failure' THEN 'the call failed' END,
               CASE WHEN lowered THEN 'lowered the label to ' || label_after END
           ), '') AS detail)
    FROM _timeline LEFT JOIN recorded USING (producer, event, depth)
    WHERE conversation = $conversation AND ($producer IS NULL OR producer = $producer)
)
SELECT time, producer, conversation, trajectory, event, name, outcome, duration_s, detail, depth, policy_id,
       rule, label, lowered
FROM events
ORDER BY CASE WHEN time IS NOT NULL OR position IS NULL OR producer <> 'appa' THEN time
              ELSE coalesce(max(time) OVER (ORDER BY position), '-infinity') END,
         position, event, name, outcome, trajectory, detail, duration_s;
