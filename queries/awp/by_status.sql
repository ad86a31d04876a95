-- How the runs ended, by the shared dimensions too. Sub-runs are counted apart, as their parents' budgets
-- include them.
WITH chosen AS (
    SELECT *, start_time AS time, root_run_id AS conversation, NULL AS policy_id
    FROM _awp_chosen($scope, $run, $workflow)
)
SELECT COLUMNS('^by_'), engine, status, reason, count(*) FILTER (depth = 0) AS runs,
       count(*) FILTER (depth > 0) AS sub_runs, sum(budget_tokens) FILTER (depth = 0)::BIGINT AS budget_tokens
FROM _split('chosen', $by)
GROUP BY ALL
ORDER BY engine, runs DESC, status, reason;
