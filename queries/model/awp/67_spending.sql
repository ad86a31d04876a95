-- Each top-level run with its sub-runs: what the figures per run are made of. A run whose end is not recorded
-- was killed or is still going. So it has neither succeeded nor failed, and its tokens and time are unknown.
CREATE OR REPLACE TABLE _awp_top_runs AS
WITH trees AS (
    SELECT root_run_id AS run_id, sum(traced_tokens)::BIGINT AS traced_tokens, sum(gate_rejections)::BIGINT AS gate_rejections
    FROM awp_runs
    GROUP BY root_run_id
), judged AS (
    SELECT *, status NOT IN ('no_completion_file', 'unfinished', 'crashed_nothing_flushed') AS has_ended,
           CASE WHEN has_ended THEN status IN ('clean', 'finished', 'complete', 'completed', 'success', 'ok') END AS succeeded
    FROM awp_runs
    WHERE depth = 0
)
SELECT run_id, workflow, engine, status, reason, start_time, end_time, resource_id, succeeded, has_ended, budget_tokens,
       trees.traced_tokens, coalesce(budget_tokens, CASE WHEN has_ended THEN trees.traced_tokens END) AS tokens,
       CASE WHEN has_ended THEN duration_s END AS run_time_s, iterations, trees.gate_rejections, evaluation_score
FROM judged JOIN trees USING (run_id);

-- For each iteration of a loop, what the run spent in its later iterations, sub-runs included. That is the final
-- budget less the reading at the start of the next iteration or, without those, the traced tokens.
CREATE OR REPLACE TABLE _awp_spent_after AS
WITH traced AS (
    SELECT run_id, iteration, total_tokens FROM awp_llm_calls
    UNION ALL
    SELECT w.run_id, w.iteration, c.total_tokens
    FROM awp_llm_calls AS c
    JOIN _awp_lineage AS l USING (run_id)
    JOIN awp_workers AS w ON list_contains(l.path, w.sub_run_id)
    WHERE w.sub_run_id IS NOT NULL
), iterations AS (
    SELECT run_id, iteration, min(time) AS time, sum(total_tokens) AS traced, max(used_at_start) AS used_at_start
    FROM (
        FROM traced
        UNION ALL BY NAME
        SELECT run_id, iteration, time, CASE WHEN kind = 'metric.budget' THEN _awp_count(data, 'tokens_used') END AS used_at_start
        FROM _awp_records
        WHERE kind IN ('metric.budget', 'event.manager', 'decision', 'event.gate', 'metric.gate', 'gate')
    )
    WHERE iteration > 0
    GROUP BY ALL
), summed AS (
    SELECT run_id, iteration, time, max(iteration) OVER whole_run - iteration AS iterations_after,
           lead(used_at_start) OVER (PARTITION BY run_id ORDER BY iteration) AS used_so_far,
           sum(traced) OVER whole_run - coalesce(sum(traced) OVER (PARTITION BY run_id ORDER BY iteration), 0) AS traced_after
    FROM iterations
    WINDOW whole_run AS (PARTITION BY run_id)
)
SELECT run_id, iteration, time, iterations_after, traced_after::BIGINT AS traced_tokens_after,
       CASE WHEN iterations_after = 0 THEN 0 ELSE coalesce(budget_tokens - used_so_far, traced_after) END::BIGINT AS tokens_after
FROM summed JOIN awp_runs USING (run_id);

-- Each gate's first rejection in a run, with what the run spent after that iteration. A gate that names no
-- iteration is placed by its time. A sub-run that began after its parent's rejection is in the parent's tokens.
CREATE OR REPLACE VIEW _awp_rework AS
WITH rejections AS (
    SELECT g.run_id, g.gate, min(g.time) AS time, min(CASE WHEN g.iteration > 0 THEN g.iteration ELSE i.iteration END) AS iteration
    FROM awp_gates AS g
    ASOF LEFT JOIN _awp_spent_after AS i ON g.run_id = i.run_id AND g.time >= i.time
    WHERE g.verdict = 'rejected'
    GROUP BY g.run_id, g.gate
), placed AS (
    SELECT r.*, l.path, l.root_run_id, iterations_after, tokens_after, traced_tokens_after
    FROM rejections AS r
    JOIN _awp_lineage AS l USING (run_id)
    LEFT JOIN _awp_spent_after USING (run_id, iteration)
), nested AS (
    SELECT DISTINCT below.run_id, below.gate, true AS is_in_parent
    FROM placed AS below JOIN placed AS above USING (root_run_id, gate)
    WHERE list_contains(below.path[:-2], above.run_id) AND above.time < below.time
)
SELECT run_id, root_run_id, gate, iterations_after, if(is_in_parent, 0, tokens_after) AS tokens_after,
       if(is_in_parent, 0, traced_tokens_after) AS traced_tokens_after
FROM placed LEFT JOIN nested USING (run_id, gate);

-- The traced tokens of each worker in each iteration. AWP files a repair under WORKER_repair.
CREATE OR REPLACE VIEW _awp_worker_tokens AS
SELECT c.run_id, c.iteration, coalesce(repaired.worker, c.worker) AS worker, sum(total_tokens)::BIGINT AS traced_tokens,
       sum(total_tokens) FILTER (repaired.worker IS NOT NULL)::BIGINT AS repair_tokens
FROM awp_llm_calls AS c
LEFT JOIN awp_workers AS repaired
    ON repaired.run_id = c.run_id AND repaired.iteration = c.iteration AND repaired.worker || '_repair' = c.worker
WHERE c.worker IS NOT NULL
GROUP BY ALL;
