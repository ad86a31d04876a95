CREATE OR REPLACE TABLE awp_runs AS
WITH files AS (
    SELECT run_id, min(time) AS first_time, max(time) AS last_time,
           -- A parent's folder holds gates and a scorecard under a sub-run's id; they alone make no run.
           bool_or(kind NOT IN ('gate', 'scorecard')) AS is_run,
           bool_or(kind NOT IN ('place', 'audit', 'chain', 'checkpoint', 'final_state', 'agent_state', 'evaluation', 'evaluation_step')) AS is_loop,
           bool_or(kind IN ('audit', 'chain', 'checkpoint', 'final_state')) AS is_dag,
           bool_or(kind = 'event.run' OR kind = 'metric.budget') AS has_streams,
           bool_or(kind = 'checkpoint') AS has_checkpoint, bool_or(kind = 'final_state') AS has_final_state,
           bool_or(kind IN ('final_state', 'evaluation') OR event = 'workflow.complete') AS has_ended,
           bool_or(kind = 'audit') AS has_audit,
           bool_or(event = 'workflow.budget_exceeded' OR kind = 'final_state' AND reason IS NOT NULL) AS ran_out,
           min(reason) FILTER (event = 'workflow.budget_exceeded' OR kind = 'final_state') AS limit_reached,
           coalesce(min(workflow), min(folder)) AS workflow,
           -- What the run itself wrote prevails over what a web server filled in for an orphan.
           arg_max({status: status, reason: reason, iterations: coalesce(_awp_count(data, 'iterations'), _awp_count(data, 'loops_used'))},
                   (_awp_flag(data, 'orphan_finalized') IS NOT TRUE, kind = 'completion', time, identity))
               FILTER (status IS NOT NULL AND (kind IN ('completion', 'event.completion') OR event = 'workflow.complete')) AS ending,
           arg_max({score: score, action: action}, identity) FILTER (kind = 'evaluation') AS evaluation,
           max(o.resource_id) AS machine_resource_id
    FROM _awp_records
    JOIN (SELECT source_id, _origin_on(NULL::UBIGINT, machine) AS origin_id FROM raw_sources) USING (source_id)
    LEFT JOIN (SELECT origin_id, resource_id FROM _origins) AS o USING (origin_id)
    GROUP BY run_id
),
spans AS (
    SELECT run_id, min(time) AS first_time, max(end_time) AS last_time, min(workflow) AS workflow,
           bool_or(is_dag) AS is_dag, bool_or(is_root) AS has_ended, bool_or(is_root AND failed) AS failed,
           min(service) AS service, min(env) AS env, max(resource_id) AS resource_id
    FROM _awp_spans
    GROUP BY run_id
),
parts AS (
    SELECT run_id, count(*) AS tool_calls, count(*) FILTER (NOT ok) AS tool_failures,
           CASE WHEN count(refused) = count(*) THEN count(*) FILTER (refused) END AS tool_refusals
    FROM awp_tool_calls GROUP BY run_id
    UNION ALL BY NAME
    SELECT run_id, count(*) AS traced_calls, sum(total_tokens)::BIGINT AS traced_tokens FROM awp_llm_calls GROUP BY run_id
    UNION ALL BY NAME
    SELECT run_id, count(*) AS gate_rejections FROM awp_gates WHERE verdict = 'rejected' GROUP BY run_id
    UNION ALL BY NAME
    SELECT run_id, count(*) FILTER (status IS DISTINCT FROM 'skipped') AS workers,
           count(*) FILTER (status = 'failed') AS failed_workers
    FROM awp_workers GROUP BY run_id
    UNION ALL BY NAME
    SELECT run_id, count(*) AS decisions, arg_max(reason, (time, line, record)) AS terminated FROM awp_decisions GROUP BY run_id
    UNION ALL BY NAME
    SELECT run_id, max(used::BIGINT) FILTER (resource = 'tokens' AND is_final) AS budget_tokens,
           string_agg(resource, ', ' ORDER BY resource) FILTER (used >= allowed AND used > 0) AS exhausted
    FROM awp_budgets WHERE worker IS NULL GROUP BY run_id
    UNION ALL BY NAME
    SELECT run_id, bool_and(valid) AS chain_valid FROM awp_chains GROUP BY run_id
),
facts AS (
    SELECT *, CASE WHEN f.is_loop THEN 'loop' WHEN f.is_dag OR s.is_dag THEN 'dag'
                   WHEN decisions > 0 OR depth > 0 OR regexp_matches(run_id, '^\d{4}-\d\d-\d\d_') THEN 'loop'
                   WHEN regexp_full_match(run_id, '[0-9a-f]{12}') THEN 'dag' END AS engine,
           coalesce(f.workflow, s.workflow) AS workflow_name,
           least(f.first_time, s.first_time) AS start_time, greatest(f.last_time, s.last_time) AS end_time,
           -- With the streams loaded, no record of a thing means that it did not happen.
           CASE WHEN has_streams OR NOT s.is_dag THEN 0 END AS none,
           coalesce(
               ending.status,
               CASE WHEN NOT s.is_dag AND s.has_ended
                    THEN CASE WHEN failed THEN 'failed' WHEN terminated <> 'success' THEN 'partial' ELSE 'complete' END
                    WHEN f.is_loop THEN 'no_completion_file'
                    WHEN engine IS DISTINCT FROM 'dag' THEN NULL
                    WHEN ran_out THEN 'budget_exceeded'
                    WHEN f.has_ended OR s.has_ended THEN CASE
                        WHEN failed_workers > 0 THEN 'finished_with_agent_errors'
                        WHEN has_final_state THEN 'clean' ELSE 'finished' END
                    WHEN has_audit THEN 'unfinished'
                    WHEN has_checkpoint THEN 'crashed_nothing_flushed' END
           ) AS status
    FROM _awp_lineage
    LEFT JOIN files AS f USING (run_id)
    LEFT JOIN spans AS s USING (run_id)
    LEFT JOIN (SELECT run_id, max(COLUMNS(* EXCLUDE run_id)) FROM parts GROUP BY run_id) USING (run_id)
    WHERE f.is_run OR s.run_id IS NOT NULL
)
SELECT run_id, engine, workflow_name AS workflow, parent_run_id, parent_worker, root_run_id, depth, status,
       coalesce(ending.reason, limit_reached, terminated) AS reason, exhausted, start_time, end_time,
       epoch(end_time - start_time) AS duration_s, ending.iterations, coalesce(workers, none) AS workers,
       coalesce(failed_workers, none) AS failed_workers, coalesce(tool_calls, none) AS tool_calls,
       coalesce(tool_failures, none) AS tool_failures,
       CASE WHEN tool_calls IS NULL THEN none ELSE tool_refusals END AS tool_refusals,
       coalesce(gate_rejections, CASE WHEN has_streams THEN 0 END) AS gate_rejections,
       coalesce(traced_calls, none) AS traced_calls, traced_tokens, budget_tokens,
       evaluation.score AS evaluation_score, evaluation.action AS evaluation_action, chain_valid, service, env,
       coalesce(resource_id, machine_resource_id) AS resource_id
FROM facts;

COMMENT ON TABLE awp_runs IS 'One AWP run or sub-run. Counts cover its own records, not those of its sub-runs, and are NULL where no loaded file would show them.';
COMMENT ON COLUMN awp_runs.run_id IS 'The run''s id.';
COMMENT ON COLUMN awp_runs.engine IS 'dag or loop; NULL where spans do not show which.';
COMMENT ON COLUMN awp_runs.workflow IS 'The name that the run states, else the name of its workflow''s folder.';
COMMENT ON COLUMN awp_runs.parent_run_id IS 'The run that delegated to this one; NULL for a top-level run.';
COMMENT ON COLUMN awp_runs.parent_worker IS 'The parent''s worker that this run stands for.';
COMMENT ON COLUMN awp_runs.root_run_id IS 'The top-level run, which is the conversation in other views.';
COMMENT ON COLUMN awp_runs.depth IS 'Levels below the top-level run.';
COMMENT ON COLUMN awp_runs.status IS 'A loop''s own status, or no_completion_file. The DAG engine records none, so it is derived: clean, finished_with_agent_errors, budget_exceeded, crashed_nothing_flushed, finished (state not loaded) or unfinished.';
COMMENT ON COLUMN awp_runs.reason IS 'The code that goes with the status. Free text is content.';
COMMENT ON COLUMN awp_runs.exhausted IS 'The resources of its budget that it used up.';
COMMENT ON COLUMN awp_runs.start_time IS 'Its first record, UTC.';
COMMENT ON COLUMN awp_runs.end_time IS 'Its last record, UTC.';
COMMENT ON COLUMN awp_runs.duration_s IS 'Seconds between the two.';
COMMENT ON COLUMN awp_runs.iterations IS 'Iterations of a loop that has ended.';
COMMENT ON COLUMN awp_runs.workers IS 'Workers dispatched, without repairs, or agents that were not skipped.';
COMMENT ON COLUMN awp_runs.failed_workers IS 'Those of them that ended in an error.';
COMMENT ON COLUMN awp_runs.tool_calls IS 'Tool calls.';
COMMENT ON COLUMN awp_runs.tool_failures IS 'Tool calls that failed, refusals included.';
COMMENT ON COLUMN awp_runs.tool_refusals IS 'Tool calls that access control refused; NULL if the cause of a failure is unknown.';
COMMENT ON COLUMN awp_runs.gate_rejections IS 'Rejections by gates.';
COMMENT ON COLUMN awp_runs.traced_calls IS 'Model calls that were traced.';
COMMENT ON COLUMN awp_runs.traced_tokens IS 'Their tokens. Overlaps with budget_tokens: never add the two.';
COMMENT ON COLUMN awp_runs.budget_tokens IS 'Tokens in the final budget, which includes the sub-runs: add up top-level runs only.';
COMMENT ON COLUMN awp_runs.evaluation_score IS 'Score of the final evaluation.';
COMMENT ON COLUMN awp_runs.evaluation_action IS 'accept, accept_with_warning, retry_with_repair or fail_workflow.';
COMMENT ON COLUMN awp_runs.chain_valid IS 'False if any loaded version of its audit trail is broken; NULL without a trail that can be checked.';
COMMENT ON COLUMN awp_runs.service IS 'The service.name of its spans, if they have one.';
COMMENT ON COLUMN awp_runs.env IS 'The deployment environment of its spans.';
COMMENT ON COLUMN awp_runs.resource_id IS 'Joins to resources.';
