CREATE OR REPLACE VIEW awp_scores AS
WITH parts AS (
    SELECT run_id, iteration, count(*) FILTER (status IS DISTINCT FROM 'skipped') AS workers,
           avg(confidence ORDER BY worker) AS confidence, avg(critique_score ORDER BY worker) AS critique_score,
           avg(repaired_score ORDER BY worker) AS repaired_score,
           avg(evaluation_score ORDER BY worker) AS evaluation_score
    FROM awp_workers
    GROUP BY run_id, iteration
    UNION ALL BY NAME
    SELECT run_id, iteration, decision, confidence AS manager_confidence, [time::VARCHAR, record] AS turn
    FROM awp_decisions
    WHERE iteration IS NOT NULL
    UNION ALL BY NAME
    SELECT run_id, iteration, score AS rejected_score FROM awp_gates WHERE gate = 'eval'
    UNION ALL BY NAME
    SELECT run_id, iteration, score AS mean_critique FROM _awp_records WHERE kind = 'metric.critique'
    UNION ALL BY NAME  -- written when the next iteration starts, and again until another one delegates
    SELECT run_id, iteration - 1 AS iteration, confidence AS mean_confidence
    FROM _awp_records
    WHERE kind = 'metric.confidence'
)
SELECT run_id, iteration, arg_max(decision, turn) AS decision, arg_max(manager_confidence, turn) AS manager_confidence,
       max(workers) AS workers,
       coalesce(max(confidence), CASE WHEN count(workers) + count(mean_critique) > 0 THEN max(mean_confidence) END) AS confidence,
       coalesce(max(critique_score), max(mean_critique)) AS critique_score, max(repaired_score) AS repaired_score,
       coalesce(max(evaluation_score), max(rejected_score)) AS evaluation_score
FROM parts
GROUP BY run_id, iteration
HAVING count(*) > count(mean_confidence);

COMMENT ON VIEW awp_scores IS 'One iteration of a loop, or one DAG run.';
COMMENT ON COLUMN awp_scores.run_id IS 'The run or sub-run.';
COMMENT ON COLUMN awp_scores.iteration IS 'From 1; NULL for a DAG run.';
COMMENT ON COLUMN awp_scores.decision IS 'What the manager decided.';
COMMENT ON COLUMN awp_scores.manager_confidence IS 'The confidence that the manager stated.';
COMMENT ON COLUMN awp_scores.workers IS 'Workers or agents that the means cover; NULL where none is recorded.';
COMMENT ON COLUMN awp_scores.confidence IS 'Mean confidence of their last results.';
COMMENT ON COLUMN awp_scores.critique_score IS 'Mean score of the critic, before repairs.';
COMMENT ON COLUMN awp_scores.repaired_score IS 'Mean score after repair, of the workers that were repaired.';
COMMENT ON COLUMN awp_scores.evaluation_score IS 'Mean evaluation score of the workers, or the score of a completion that the gate eval rejected.';
