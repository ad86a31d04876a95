-- The loops that went on for three or more scored iterations after their score had come within 0.05 of its best.
-- Those are the defaults of AWP's own stall detection. A run is judged by the score that most of its iterations
-- have; of equals, by the evaluation's, then the critic's.
WITH scores AS (
    SELECT run_id, iteration, measure, score
    FROM (
        SELECT run_id, iteration, evaluation_score, coalesce(repaired_score, critique_score) AS critique_score, confidence
        FROM _awp_rows_of('awp_scores', $scope, $run, $workflow)
        WHERE iteration IS NOT NULL
    ) UNPIVOT (score FOR measure IN (evaluation_score, critique_score, confidence))
    WHERE isfinite(score)
), series AS (
    SELECT *, max(score) OVER (PARTITION BY run_id, measure) AS best_score FROM scores
), peaks AS (
    SELECT run_id, measure, best_score, min(iteration) FILTER (score > best_score - 0.0499) AS peak_iteration,
           list(iteration) AS scored
    FROM series
    GROUP BY run_id, measure, best_score
    QUALIFY row_number() OVER (PARTITION BY run_id ORDER BY count(*) DESC, measure DESC) = 1
)
SELECT r.workflow, p.run_id, r.root_run_id, r.status, measure, best_score, peak_iteration, iterations_after, tokens_after
FROM peaks AS p
JOIN awp_runs AS r USING (run_id)
LEFT JOIN _awp_spent_after AS s ON s.run_id = p.run_id AND s.iteration = p.peak_iteration
WHERE len(list_filter(scored, lambda i: i > peak_iteration)) >= 3
ORDER BY tokens_after DESC NULLS LAST, p.run_id;
