-- Episodes that began within the filters, and how they ended, whenever that was.
SELECT _by($by, 'tool', tool) AS tool, _by($by, 'policy', policy_id) AS policy_id,
       _by($by, 'day', time::DATE) AS day, _by($by, 'conversation', conversation) AS conversation,
       _by($by, 'service', service) AS service, _by($by, 'env', env) AS env,
       count(*) AS episodes, count(DISTINCT e.conversation) AS conversations, sum(denials)::BIGINT AS denials,
       count(*) FILTER (resolved) AS resolved, count(*) FILTER (NOT resolved) AS unresolved,
       avg(resolved::INTEGER) AS resolved_share, count(*) FILTER (remedied) AS remedied,
       count(*) FILTER (denials >= $loop) AS retry_loops, max(denials) AS most_denials,
       median(duration_s) FILTER (resolved) AS resolve_p50_s
FROM episodes AS e
WHERE _selected($scope, e.time, e.service, e.env, e.policy_id, e.tool)
GROUP BY 1, 2, 3, 4, 5, 6;
