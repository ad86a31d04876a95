-- What annotators answered, from the event log, and how long that took, from the stderr log or telemetry.
-- A call is a tool and its arguments. It is inconsistent if it got more than one answer.
WITH answers AS (
    SELECT _timestamp(c.time_ns) AS time, c.conversation, c.policy_id, c.resource_id, p.annotator, c.tool,
           p.call, p.annotation, p.unrestricted
    FROM _checks AS c
    JOIN _logged_checks AS p ON p.root = c.conversation AND p.step = c.step
    WHERE p.annotator IS NOT NULL
), sightings AS (
    FROM answers
    UNION ALL BY NAME
    SELECT time, conversation, policy_id, resource_id, name AS annotator, tool, duration_s
    FROM external_calls
    WHERE role = 'annotator' AND outcome = 'answered' AND conversation IN (SELECT conversation FROM answers)
), keyed AS (
    SELECT *, _by($by, 'annotator', annotator) AS by_annotator, _by($by, 'tool', tool) AS by_tool
    FROM _split('sightings', $by)
    WHERE _selected($scope, time, resource_id, policy_id, tool)
), judged AS (
    SELECT *, min(annotation) OVER same_call <> max(annotation) OVER same_call AS is_inconsistent
    FROM (SELECT *, hash(*COLUMNS('^by_')) AS row_key FROM keyed)
    WINDOW same_call AS (PARTITION BY row_key, annotator, call)
)
SELECT COLUMNS('^by_'), count(call) AS calls, count(*) FILTER (unrestricted) AS unrestricted,
       count(DISTINCT (annotator, call)) FILTER (is_inconsistent) AS inconsistent,
       count(DISTINCT call) AS distinct_calls, count(DISTINCT annotation) AS answers,
       count(DISTINCT conversation) FILTER (call IS NOT NULL) AS conversations,
       count(DISTINCT conversation) FILTER (is_inconsistent) AS inconsistent_conversations,
       sum(duration_s::DECIMAL(22, 9))::DOUBLE AS time_s, quantile_cont(duration_s, 0.95) AS p95_s,
       CASE WHEN count(duration_s) = 0 THEN calls ELSE 0 END AS untimed,
       min(time) AS first_time, max(time) AS last_time
FROM judged
GROUP BY ALL
HAVING calls > 0;
