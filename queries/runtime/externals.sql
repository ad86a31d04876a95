-- External calls: how often they went unanswered, why, and how long they took.
SELECT COLUMNS('^by_'), _by($by, 'name', name) AS by_name, _by($by, 'role', role) AS by_role,
       _by($by, 'outcome', outcome) AS by_outcome, _by($by, 'error_type', error_type) AS by_error_type,
       _by($by, 'tool', tool) AS by_tool,
       count(*) AS calls, nullif(count(DISTINCT conversation), 0) AS conversations,
       sum((outcome = 'answered')::INTEGER)::BIGINT AS answered,
       sum((outcome = 'no_answer')::INTEGER)::BIGINT AS no_answer,
       no_answer / nullif(count(outcome), 0) AS no_answer_rate,
       CASE WHEN count(conversation) > 0 THEN count(DISTINCT conversation) FILTER (outcome = 'no_answer') END
           AS no_answer_conversations,
       CASE WHEN count(conversation) > 0 THEN count(DISTINCT conversation) FILTER (duration_s >= _slow_call_s()) END
           AS slow_conversations,
       quantile_cont(duration_s, 0.5) AS p50_s, quantile_cont(duration_s, 0.95) AS p95_s, max(duration_s) AS max_s,
       list_sort(list_distinct(list(DISTINCT error_type))) AS error_types, 'events' AS source
FROM _split('external_calls', $by)
WHERE _selected($scope, time, resource_id, policy_id, tool)
GROUP BY ALL;
