-- Attempts by outcome, and how long the agent waited for each. An attempt with no time is from the event
-- log, which records none that went unanswered or was refused. An authority's no is the policy working, and no failure.
WITH timed AS NOT MATERIALIZED (
    SELECT *, _timestamp(time_ns) AS time,
           outcome <> 'executed' AND answer IS DISTINCT FROM 'refused' AS is_failed
    FROM _remedies
)
SELECT COLUMNS('^by_'), _by($by, 'outcome', outcome) AS by_outcome, _by($by, 'tool', tool) AS by_tool,
       count(*) AS attempts, nullif(count(DISTINCT conversation), 0) AS conversations,
       count(*) FILTER (outcome = 'executed') AS executed, count(*) FILTER (outcome = 'declined') AS declined,
       CASE WHEN count(time) > 0 THEN count(*) FILTER (outcome = 'no_answer') END AS no_answer,
       CASE WHEN count(time) > 0 THEN count(*) FILTER (outcome = 'refused') END AS refused,
       executed / attempts AS success_rate, count(*) FILTER (NOT matched) AS unmatched, count(*) FILTER (is_failed) AS failed,
       CASE WHEN count(conversation) > 0 THEN count(DISTINCT conversation) FILTER (is_failed) END
           AS failed_conversations,
       CASE WHEN count(conversation) > 0 THEN count(DISTINCT conversation) FILTER (duration_s >= _long_wait_s()) END
           AS waiting_conversations,
       quantile_cont(duration_s, 0.5) AS wait_p50_s, quantile_cont(duration_s, 0.95) AS wait_p95_s,
       max(duration_s) AS wait_max_s, 'events' AS source
FROM _split('timed', $by)
WHERE _selected($scope, time, resource_id, policy_id, tool)
GROUP BY ALL;
