-- AWP's events for `timeline`, other than its tool calls. `position` orders equal times.
CREATE OR REPLACE VIEW _awp_timeline AS
WITH events(run_id, time, position, event, name, outcome, duration_s, detail) AS (
    SELECT run_id, start_time, -1, 'run started', workflow, NULL, NULL, 'for ' || parent_worker FROM awp_runs
    UNION ALL
    SELECT run_id, end_time, 1 << 30,
           CASE WHEN status NOT IN ('no_completion_file', 'unfinished', 'crashed_nothing_flushed') THEN 'run ended'
                ELSE 'last record' END,
           workflow, status, duration_s, reason
    FROM awp_runs
    UNION ALL
    SELECT run_id, time, line, 'manager', decision, reason, NULL, 'iteration ' || iteration FROM awp_decisions
    UNION ALL
    SELECT run_id, time, line, 'gate', gate, verdict, NULL, 'iteration ' || iteration FROM awp_gates
    UNION ALL
    SELECT run_id, time, 0, 'model call', model, finish_reason, duration_s,
           concat_ws(', ', coalesce(worker, role), total_tokens || ' tokens')
    FROM awp_llm_calls
    UNION ALL
    SELECT run_id, time, line, 'tool failure', tool, failure, duration_s, worker
    FROM awp_tool_calls
    WHERE NOT ok AND refused IS NOT TRUE
    UNION ALL
    SELECT run_id, time, 0, 'worker', worker, status, NULL,
           concat_ws(', ', failure, 'confidence ' || round(confidence, 2), 'critique ' || round(critique_score, 2))
    FROM awp_workers
    UNION ALL
    SELECT run_id, time, line, event_type, agent_id, coalesce(security_type, failure, reason, status), duration_s, tool
    FROM awp_audit
    WHERE event_type NOT IN ('workflow.start', 'workflow.complete', 'tool.call', 'tool.result')
)
SELECT root_run_id AS conversation, time, position::BIGINT AS position, run_id AS trajectory, event, name, outcome,
       duration_s, nullif(detail, '') AS detail
FROM events
JOIN _awp_lineage USING (run_id);
