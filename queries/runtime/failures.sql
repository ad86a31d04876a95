-- Runtime failures, and how many checks they ended.
SELECT _by($by, 'component', component) AS component, _by($by, 'error_type', error_type) AS error_type,
       _by($by, 'operation', operation) AS operation, _by($by, 'tool', tool) AS tool,
       _by($by, 'policy', policy_id) AS policy_id, _by($by, 'day', time::DATE) AS day,
       _by($by, 'conversation', conversation) AS conversation,
       _by($by, 'service', service) AS service, _by($by, 'env', env) AS env,
       count(*) AS failures, nullif(count(DISTINCT f.conversation), 0) AS conversations,
       count(DISTINCT coalesce(trace_id || span_id, time_ns::VARCHAR)) FILTER (check_outcome = 'error') AS failed_checks,
       min(time) AS first_time, max(time) AS last_time
FROM failures AS f
WHERE _selected($scope, f.time, f.service, f.env, f.policy_id, f.tool)
GROUP BY 1, 2, 3, 4, 5, 6, 7, 8, 9;
