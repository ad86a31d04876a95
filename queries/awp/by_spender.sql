-- The traced tokens of each workflow's workers over all its runs, the most first. The manager has no worker.
WITH spent AS (
    SELECT run_id, worker, traced_tokens, repair_tokens FROM _awp_worker_tokens
    UNION ALL
    SELECT run_id, NULL, total_tokens, NULL FROM awp_llm_calls WHERE worker IS NULL
), by_run AS (
    SELECT r.workflow, s.worker, r.root_run_id, sum(s.traced_tokens) AS tokens, sum(s.repair_tokens) AS repairs
    FROM spent AS s JOIN _awp_chosen($scope, $run, $workflow) AS r USING (run_id)
    GROUP BY ALL
)
SELECT workflow, if(worker IS NULL, 'manager', 'worker') AS role, worker, count(*) AS runs,
       sum(tokens)::BIGINT AS traced_tokens, sum(repairs)::BIGINT AS repair_tokens,
       sum(tokens) / nullif(sum(sum(tokens)) OVER (PARTITION BY workflow), 0) AS token_share,
       arg_max(root_run_id, (coalesce(tokens, 0), root_run_id), 3) AS example_runs
FROM by_run
GROUP BY workflow, worker
ORDER BY traced_tokens DESC NULLS LAST, workflow, worker;
