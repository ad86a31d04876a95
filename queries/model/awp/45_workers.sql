-- `weight` says which report of a worker's end counts. Only the state files show a DAG agent's failed
-- model call, and only result.json has a submanager's real confidence.
CREATE OR REPLACE TABLE awp_workers AS
WITH reports AS (
    SELECT run_id, iteration, worker, time, identity AS record,
           coalesce(_awp_count(data, 'repairs'), position) AS position,
           CASE WHEN kind IN ('result', 'agent_state') THEN 3 ELSE 2 END AS weight,
           CASE WHEN kind IN ('result', 'agent_state') OR (data ->> 'stage') = 'end'
                THEN CASE WHEN failure IS NULL THEN 'ok' ELSE 'failed' END END AS status,
           failure, confidence, sub_run_id,
           CASE WHEN kind IN ('critique', 'event.critique') THEN score END AS critique_score,
           CASE WHEN kind = 'event.worker' OR _awp_count(data, 'repairs') > 0
                THEN _awp_number(data, 'critique_score') END AS repaired_score,
           CASE WHEN kind IN ('result', 'metric.eval', 'evaluation_step') THEN score END AS evaluation_score
    FROM _awp_records
    WHERE kind IN ('event.worker', 'envelope', 'result', 'critique', 'event.critique', 'metric.eval', 'agent_state')
       -- The steps of a loop's evaluation name no iteration, and repeat metric.eval.
       OR kind = 'evaluation_step' AND run_id IN (SELECT run_id FROM _awp_records WHERE kind IN ('audit', 'agent_state'))
    UNION ALL BY NAME
    SELECT run_id, agent_id AS worker, time, record, line AS position, 2 AS weight, confidence,
           coalesce(failure, CASE WHEN event_type IN ('agent.rate_limited', 'agent.circuit_breaker') THEN event_type[7:]
                                  WHEN reason IN ('rate_limited', 'circuit_breaker') THEN reason END) AS failure,
           CASE WHEN event_type IN ('agent.error', 'agent.rate_limited', 'agent.circuit_breaker')
                     OR reason IN ('rate_limited', 'circuit_breaker') OR status IN ('error', 'failed') THEN 'failed'
                WHEN event_type = 'agent.complete' THEN 'ok'
                WHEN event_type = 'agent.skipped' THEN 'skipped' END AS status,
           event_type = 'agent.start' AS is_attempt
    FROM awp_audit
    WHERE starts_with(event_type, 'agent.')
    UNION ALL BY NAME
    SELECT run_id, agent AS worker, time, record, 1 AS weight, failure, true AS is_span,
           CASE WHEN failed THEN 'failed' ELSE 'ok' END AS status
    FROM _awp_spans
    WHERE sort = 'agent'
),
ordered AS (SELECT *, {weight: weight, time: coalesce(time, 'infinity'), position: position, record: record} AS turn FROM reports)
SELECT run_id, iteration, worker, min(time) AS time, arg_max(status, turn) AS status,
       arg_max_null(failure, turn) FILTER (status IS NOT NULL) AS failure,
       nullif(greatest(count(*) FILTER (is_attempt), count(*) FILTER (is_span)), 0) AS attempts,
       arg_max(confidence, turn) AS confidence, arg_max(critique_score, turn) AS critique_score,
       arg_max(repaired_score, turn) AS repaired_score, arg_max(evaluation_score, turn) AS evaluation_score,
       max(sub_run_id) AS sub_run_id
FROM ordered
WHERE worker IS NOT NULL
GROUP BY run_id, iteration, worker;

COMMENT ON TABLE awp_workers IS 'One worker in one iteration of a loop, with its repairs, or one agent of a DAG run, with its retries.';
COMMENT ON COLUMN awp_workers.run_id IS 'The run or sub-run.';
COMMENT ON COLUMN awp_workers.iteration IS 'NULL for an agent.';
COMMENT ON COLUMN awp_workers.worker IS 'The worker''s or agent''s id.';
COMMENT ON COLUMN awp_workers.time IS 'Its first record, UTC.';
COMMENT ON COLUMN awp_workers.status IS 'How it ended: ok, failed or skipped; NULL where no end is recorded.';
COMMENT ON COLUMN awp_workers.failure IS 'Class of its error, as in awp_tool_calls.';
COMMENT ON COLUMN awp_workers.attempts IS 'Starts of an agent: retries, fan-out items and loop passes.';
COMMENT ON COLUMN awp_workers.confidence IS 'Confidence of its last result. AWP gives a failure 0.';
COMMENT ON COLUMN awp_workers.critique_score IS 'The critic''s score, before repairs.';
COMMENT ON COLUMN awp_workers.repaired_score IS 'The critic''s score after the last repair.';
COMMENT ON COLUMN awp_workers.evaluation_score IS 'Its last evaluation score.';
COMMENT ON COLUMN awp_workers.sub_run_id IS 'The run that it started, if it is a submanager.';
