-- The verdicts that each gate recorded, and what runs spent after its first rejection.
WITH verdicts AS (
    SELECT gate, count(*) FILTER (verdict = 'rejected') AS rejected, count(*) FILTER (verdict = 'passed') AS passed,
           count(DISTINCT run_id) FILTER (verdict = 'rejected') AS runs_rejected
    FROM _awp_rows_of('awp_gates', $scope, $run, $workflow)
    GROUP BY gate
), rework AS (
    SELECT gate, sum(iterations_after)::BIGINT AS iterations_after, sum(tokens_after)::BIGINT AS tokens_after,
           sum(traced_tokens_after)::BIGINT AS traced_tokens_after
    FROM _awp_rows_of('_awp_rework', $scope, $run, $workflow)
    GROUP BY gate
)
FROM verdicts LEFT JOIN rework USING (gate)
ORDER BY rejected DESC, gate;
