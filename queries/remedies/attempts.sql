-- Attempts by outcome, and how long the agent waited for each.
SELECT _by($by, 'outcome', outcome) AS outcome, _by($by, 'tool', tool) AS tool,
       _by($by, 'policy', policy_id) AS policy_id, _by($by, 'day', time::DATE) AS day,
       _by($by, 'conversation', conversation) AS conversation,
       _by($by, 'service', service) AS service, _by($by, 'env', env) AS env,
       count(*) AS attempts, nullif(count(DISTINCT r.conversation), 0) AS conversations,
       count(*) FILTER (r.outcome = 'executed') AS executed, count(*) FILTER (r.outcome = 'declined') AS declined,
       count(*) FILTER (r.outcome = 'no_answer') AS no_answer, count(*) FILTER (r.outcome = 'refused') AS refused,
       executed / attempts AS success_rate, count(*) FILTER (NOT matched) AS unmatched,
       CASE WHEN count(r.conversation) > 0 THEN count(DISTINCT r.conversation) FILTER (r.outcome <> 'executed') END
           AS failed_conversations,
       CASE WHEN count(r.conversation) > 0 THEN count(DISTINCT r.conversation) FILTER (duration_s >= _long_wait_s()) END
           AS waiting_conversations,
       quantile_cont(duration_s, 0.5) AS wait_p50_s, quantile_cont(duration_s, 0.95) AS wait_p95_s,
       max(duration_s) AS wait_max_s
FROM remedies AS r
WHERE _selected($scope, r.time, r.service, r.env, r.policy_id, r.tool)
GROUP BY 1, 2, 3, 4, 5, 6, 7;
