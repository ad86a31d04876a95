CREATE OR REPLACE TABLE awp_budgets AS
WITH RECURSIVE readings AS (
    SELECT run_id, kind, kind IN ('completion', 'event.completion') AS is_final, field.resource,
           _awp_number(data, field.used) AS used, _awp_number(data, 'max_' || field.resource) AS allowed
    FROM _awp_records, (VALUES
        ('tokens', 'tokens_used'), ('loops', 'loops_used'), ('workers', 'workers_used'),
        ('tool_calls', 'tool_calls_used'), ('wall_time_s', 'wall_time_s')
    ) AS field(resource, used)
    WHERE kind IN ('completion', 'event.completion', 'budget_snapshot', 'metric.budget', 'event.budget')
       -- A sub-run's manifest repeats its parent's limits.
       OR kind = 'manifest' AND run_id IN (SELECT run_id FROM _awp_lineage WHERE depth = 0)
),
reservations AS MATERIALIZED (FROM _awp_spans WHERE coalesce(reserved_tokens, reserved_workers) IS NOT NULL),
beneath AS (
    SELECT trace, span AS top, span FROM reservations
    UNION
    SELECT b.trace, b.top, s.span FROM beneath AS b JOIN _awp_spans AS s ON s.trace = b.trace AND s.parent = b.span
),
spent AS (
    SELECT trace, top AS span, sum(coalesce(prompt_tokens + completion_tokens, prompt_tokens, completion_tokens)) AS tokens,
           count(*) FILTER (sort = 'agent' AND span <> top AND NOT contains(lower(coalesce(role, '')), 'manager')) AS workers
    FROM beneath JOIN _awp_spans USING (trace, span)
    GROUP BY trace, top
),
budgets AS (
    -- The figures are running totals, so the highest is the latest.
    SELECT run_id, NULL::VARCHAR AS worker, resource,
           coalesce(max(used) FILTER (kind = 'completion'), max(used)) AS used,
           coalesce(max(allowed) FILTER (kind = 'completion'), max(allowed) FILTER (kind <> 'manifest'), max(allowed)) AS allowed,
           count(used) FILTER (is_final) > 0 AS is_final, NULL::BOOLEAN AS is_reserved
    FROM readings
    GROUP BY run_id, resource
    UNION ALL
    SELECT run_id, CASE WHEN NOT is_root THEN coalesce(agent, _span_hex(span)) END, unnest(['tokens', 'workers']),
           unnest([tokens, workers]::DOUBLE[]), unnest([reserved_tokens, reserved_workers]), true, parent IS NOT NULL
    FROM reservations JOIN spent USING (trace, span)
)
SELECT run_id, worker, coalesce(is_reserved OR depth > 0, false) AS is_sub_run, resource, used, allowed,
       used / nullif(allowed, 0) AS used_share, used > allowed AS exceeded, is_final
FROM budgets
LEFT JOIN _awp_lineage USING (run_id)
WHERE coalesce(used, allowed) IS NOT NULL;

COMMENT ON TABLE awp_budgets IS 'One resource of one run''s budget. A run''s use includes that of its sub-runs.';
COMMENT ON COLUMN awp_budgets.run_id IS 'The run or sub-run.';
COMMENT ON COLUMN awp_budgets.worker IS 'Names a sub-run whose spans carry its parent''s run id; otherwise NULL.';
COMMENT ON COLUMN awp_budgets.is_sub_run IS 'Whether the budget is a share of a parent''s.';
COMMENT ON COLUMN awp_budgets.resource IS 'tokens, loops, workers (repairs included), tool_calls or wall_time_s.';
COMMENT ON COLUMN awp_budgets.used IS 'As AWP counted it; for a reservation in a span, the sum over the spans beneath it.';
COMMENT ON COLUMN awp_budgets.allowed IS 'The limit.';
COMMENT ON COLUMN awp_budgets.used_share IS 'used / allowed. Can be above 1.';
COMMENT ON COLUMN awp_budgets.exceeded IS 'Whether used is above the limit.';
COMMENT ON COLUMN awp_budgets.is_final IS 'False where the run''s end is not recorded: used is then a lower bound.';
