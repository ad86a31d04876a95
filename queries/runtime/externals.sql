-- External calls: how often they went unanswered, why, and how long they took.
SELECT _by($by, 'name', name) AS name, _by($by, 'role', role) AS role, _by($by, 'outcome', outcome) AS outcome,
       _by($by, 'error_type', error_type) AS error_type, _by($by, 'tool', tool) AS tool,
       _by($by, 'policy', policy_id) AS policy_id, _by($by, 'day', time::DATE) AS day,
       _by($by, 'conversation', conversation) AS conversation,
       _by($by, 'service', service) AS service, _by($by, 'env', env) AS env,
       count(*) AS calls, nullif(count(DISTINCT x.conversation), 0) AS conversations,
       sum((x.outcome = 'answered')::INTEGER)::BIGINT AS answered,
       sum((x.outcome = 'no_answer')::INTEGER)::BIGINT AS no_answer,
       no_answer / nullif(count(x.outcome), 0) AS no_answer_rate,
       CASE WHEN count(x.conversation) > 0 THEN count(DISTINCT x.conversation) FILTER (x.outcome = 'no_answer') END
           AS no_answer_conversations,
       CASE WHEN count(x.conversation) > 0 THEN count(DISTINCT x.conversation) FILTER (duration_s >= _slow_call_s()) END
           AS slow_conversations,
       quantile_cont(duration_s, 0.5) AS p50_s, quantile_cont(duration_s, 0.95) AS p95_s, max(duration_s) AS max_s,
       list_sort(list_distinct(list(DISTINCT x.error_type))) AS error_types
FROM external_calls AS x
WHERE _selected($scope, x.time, x.service, x.env, x.policy_id, x.tool)
GROUP BY 1, 2, 3, 4, 5, 6, 7, 8, 9, 10;
