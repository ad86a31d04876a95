CREATE OR REPLACE TABLE awp_llm_calls AS
WITH copies AS (
    SELECT run_id AS fact, 1 AS source, run_id, time, iteration,
           CASE WHEN worker IS NOT NULL THEN 'worker' WHEN iteration IS NOT NULL THEN 'manager' END AS role, worker,
           data ->> 'model' AS model, _awp_count(data, 'prompt_tokens') AS prompt_tokens,
           _awp_count(data, 'completion_tokens') AS completion_tokens,
           coalesce(_awp_count(data, 'total_tokens'), prompt_tokens + completion_tokens) AS total_tokens,
           duration_ms / 1000 AS duration_s, data ->> 'finish_reason' AS finish_reason, identity AS record
    FROM _awp_records
    WHERE kind = 'llm_call'
    UNION ALL
    SELECT run_id, 2, run_id, end_time, NULL, role, worker, model, prompt_tokens, completion_tokens,
           prompt_tokens + completion_tokens, duration_s, NULL, record
    FROM _awp_spans
    WHERE sort = 'model'
)
FROM _awp_fullest(copies);

COMMENT ON TABLE awp_llm_calls IS 'One traced model call. Calls of critics, judges and validators are not traced. These tokens overlap with those of the budget: never add the two.';
COMMENT ON COLUMN awp_llm_calls.run_id IS 'The run or sub-run that made the call.';
COMMENT ON COLUMN awp_llm_calls.time IS 'End of the call, UTC.';
COMMENT ON COLUMN awp_llm_calls.iteration IS 'Iteration of the delegation loop, from 1.';
COMMENT ON COLUMN awp_llm_calls.role IS 'manager or worker; in a span, the role of its agent.';
COMMENT ON COLUMN awp_llm_calls.worker IS 'The worker or agent; NULL for the loop''s manager.';
COMMENT ON COLUMN awp_llm_calls.model IS 'The model''s name.';
COMMENT ON COLUMN awp_llm_calls.prompt_tokens IS 'NULL where the provider sent no usage.';
COMMENT ON COLUMN awp_llm_calls.completion_tokens IS 'NULL where the provider sent no usage.';
COMMENT ON COLUMN awp_llm_calls.total_tokens IS 'NULL where the provider sent no usage.';
COMMENT ON COLUMN awp_llm_calls.duration_s IS 'Seconds that the call took.';
COMMENT ON COLUMN awp_llm_calls.finish_reason IS 'Why the model stopped.';
COMMENT ON COLUMN awp_llm_calls.record IS 'Key of this call in the view content.';
