CREATE OR REPLACE TABLE awp_gates AS
WITH verdicts AS (
    SELECT run_id, time, iteration, data ->> 'gate' AS gate,
           CASE coalesce(NOT _awp_flag(data, 'triggered'), _awp_flag(data, 'passed'), (data ->> 'verdict') = 'passed')
               WHEN true THEN 'passed' WHEN false THEN 'rejected' END AS verdict,
           score, position AS line, identity AS record,
           [gate, verdict] AS likeness, list_position(['event.gate', 'metric.gate', 'gate'], kind) AS source
    FROM _awp_records
    WHERE source IS NOT NULL AND verdict IS NOT NULL
      AND gate <> 'completion_rejection_counter'  -- bookkeeping that follows a rejection
    -- metrics.jsonl has each l0 rejection twice, and only the first line names the check.
    QUALIFY kind <> 'metric.gate' OR (data ->> 'l0_check') IS NOT NULL
        OR count(data ->> 'l0_check') OVER (PARTITION BY run_id, likeness, source) = 0
),
copies AS (SELECT [run_id, gate, verdict] AS fact, * EXCLUDE (likeness) FROM _awp_adopted(verdicts))
FROM _awp_fullest(copies);

COMMENT ON TABLE awp_gates IS 'One verdict of a gate. Most gates record only passes or only rejections, so these are counts and give no pass rate.';
COMMENT ON COLUMN awp_gates.run_id IS 'The run or sub-run.';
COMMENT ON COLUMN awp_gates.time IS 'UTC.';
COMMENT ON COLUMN awp_gates.iteration IS 'NULL for the gates on plans and on the number of workers.';
COMMENT ON COLUMN awp_gates.gate IS 'The gate''s name.';
COMMENT ON COLUMN awp_gates.verdict IS 'passed or rejected.';
COMMENT ON COLUMN awp_gates.score IS 'The score that the gate eval or critique rejected.';
COMMENT ON COLUMN awp_gates.line IS 'Line in its file. Orders verdicts that have equal times.';
COMMENT ON COLUMN awp_gates.record IS 'Key of this verdict in the view content, which has the reason.';
