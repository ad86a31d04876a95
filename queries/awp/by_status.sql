-- How the runs ended. Sub-runs are counted apart, as their parents' budgets include them.
SELECT engine, status, reason, count(*) FILTER (depth = 0) AS runs, count(*) FILTER (depth > 0) AS sub_runs,
       sum(budget_tokens) FILTER (depth = 0)::BIGINT AS budget_tokens
FROM _awp_chosen($scope, $run, $workflow)
GROUP BY engine, status, reason
ORDER BY engine, runs DESC, status, reason;
