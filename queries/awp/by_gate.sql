-- The verdicts that each gate recorded.
SELECT gate, count(*) FILTER (verdict = 'rejected') AS rejected, count(*) FILTER (verdict = 'passed') AS passed,
       count(DISTINCT run_id) FILTER (verdict = 'rejected') AS runs_rejected
FROM _awp_rows_of('awp_gates', $scope, $run, $workflow)
GROUP BY gate
ORDER BY rejected DESC, gate;
