-- The external calls in which incidents are sought. An authority is often a person, so its time is not judged.
WITH selected AS (
    SELECT time, conversation, name AS subject, outcome,
           CASE WHEN role IS DISTINCT FROM 'authority' THEN duration_s END AS seconds
    FROM external_calls
    WHERE conversation IS NOT NULL AND time IS NOT NULL AND NOT _is_stray('appa', time)
      AND _selected($scope, time, resource_id, policy_id, tool)
)
SELECT time, conversation, subject, seconds, outcome = 'no_answer' AS unanswered,
       _is_unusually_slow(seconds, quantile_disc(seconds, 0.25) OVER (PARTITION BY subject), 5) AS slow
FROM selected;
