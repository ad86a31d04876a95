CREATE OR REPLACE TABLE awp_tool_calls AS
WITH audited AS (  -- a trail has no call ids: an agent's nth result of a tool answers its nth call
    SELECT *, row_number() OVER (PARTITION BY run_id, agent_id, tool, event_type ORDER BY time, line, record) AS nth
    FROM awp_audit
    WHERE event_type IN ('tool.call', 'tool.result')
),
streamed AS (
    SELECT list_position(['tool_call', 'event.tool', 'metric.tool_call'], kind) AS source,
           run_id, time, iteration, worker, tool, _awp_flag(data, 'ok') AS ok, failure,
           duration_ms / 1000 AS duration_s, position AS line, identity AS record,
           concat_ws(' ', worker, tool, ok, duration_ms) AS likeness
    FROM _awp_records
    WHERE source IS NOT NULL
),
copies AS (
    SELECT coalesce(run_id, likeness) AS fact, * EXCLUDE (likeness) FROM _awp_adopted(streamed)
    UNION ALL
    SELECT run_id, 4, run_id, time, NULL, worker, tool, coalesce(tool_status = 'ok', NOT failed),
           CASE WHEN tool_status = 'denied' THEN 'denied' ELSE failure END, duration_s, NULL, record
    FROM _awp_spans
    WHERE sort = 'tool'
    UNION ALL
    SELECT run_id, 5, run_id, min(time), NULL, agent_id, tool,
           bool_and(lower(status) IN ('ok', 'success')) FILTER (event_type = 'tool.result'), max(failure),
           max(duration_s), min(line), arg_min(record, event_type)
    FROM audited
    GROUP BY run_id, agent_id, tool, nth
)
SELECT run_id, time, iteration, worker, tool, ok, ok IS NOT TRUE AND nullif(failure, 'cut_short') = 'denied' AS refused,
       CASE WHEN ok IS NOT TRUE THEN failure END AS failure, duration_s, line, record
FROM _awp_fullest(copies);

COMMENT ON TABLE awp_tool_calls IS 'One tool call, however many files show it. The DAG engine records none.';
COMMENT ON COLUMN awp_tool_calls.run_id IS 'The run or sub-run that made the call.';
COMMENT ON COLUMN awp_tool_calls.time IS 'When the call was logged, UTC.';
COMMENT ON COLUMN awp_tool_calls.iteration IS 'Iteration of the delegation loop, from 1.';
COMMENT ON COLUMN awp_tool_calls.worker IS 'The worker or agent. A repair attempt has _repair after the name.';
COMMENT ON COLUMN awp_tool_calls.tool IS 'The name that the model asked for, whether or not such a tool exists.';
COMMENT ON COLUMN awp_tool_calls.ok IS 'Whether the call succeeded; NULL where it has no result.';
COMMENT ON COLUMN awp_tool_calls.refused IS 'Whether access control refused it; NULL for a failure whose error text was not loaded or was cut short.';
COMMENT ON COLUMN awp_tool_calls.failure IS 'Class of the error text: denied, not_found, unknown_tool, bad_arguments, timeout, http_error, rate_limited, circuit_breaker, cut_short or other.';
COMMENT ON COLUMN awp_tool_calls.duration_s IS 'Seconds that the tool ran.';
COMMENT ON COLUMN awp_tool_calls.line IS 'Line in its file. Orders calls that have equal times.';
COMMENT ON COLUMN awp_tool_calls.record IS 'Key of this call in the view content.';
