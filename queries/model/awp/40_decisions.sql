CREATE OR REPLACE TABLE awp_decisions AS
WITH copies AS (
    SELECT {run_id: run_id, iteration: iteration} AS fact, list_position(['event.manager', 'decision'], kind) AS source,
           run_id, time, iteration, lower(data ->> 'decision') AS decision, confidence,
           _awp_count(data, 'delegations') AS delegations, NULL AS worker, NULL AS reason, position AS line,
           identity AS record
    FROM _awp_records
    WHERE source IS NOT NULL
)
SELECT * REPLACE (worker::VARCHAR AS worker, reason::VARCHAR AS reason) FROM _awp_fullest(copies)
UNION ALL
SELECT run_id, coalesce(_timestamp(e.time_ns), time), _count(e.other['iteration']),
       e.other['appalens.decision'] AS decision, _number(e.other['confidence']), NULL,
       e.other['worker_id'], e.other['reason'], nth, record
FROM (SELECT run_id, time, record, unnest(events) AS e, generate_subscripts(events, 1) AS nth FROM _awp_spans)
WHERE decision IS NOT NULL;

COMMENT ON TABLE awp_decisions IS 'One decision of a manager, from the loop''s files or from the journal in span events.';
COMMENT ON COLUMN awp_decisions.run_id IS 'The run or sub-run.';
COMMENT ON COLUMN awp_decisions.time IS 'UTC; NULL where events.jsonl was not loaded.';
COMMENT ON COLUMN awp_decisions.iteration IS 'Iteration of the delegation loop, from 1.';
COMMENT ON COLUMN awp_decisions.decision IS 'plan, delegate, diagnose, retry, fail, complete (a request, which a gate may refuse), or a type of the journal.';
COMMENT ON COLUMN awp_decisions.confidence IS 'The confidence that the manager stated.';
COMMENT ON COLUMN awp_decisions.delegations IS 'Workers that it asked for.';
COMMENT ON COLUMN awp_decisions.worker IS 'The worker of a dispatch.';
COMMENT ON COLUMN awp_decisions.reason IS 'The reason of a terminate: success, budget_exhausted, stagnation or safety.';
COMMENT ON COLUMN awp_decisions.line IS 'Position in its file or span. Orders decisions that have equal times.';
COMMENT ON COLUMN awp_decisions.record IS 'Key in the view content, which has the reasoning.';
