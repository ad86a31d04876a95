-- Confidence, critique and evaluation scores, iteration by iteration.
FROM _awp_rows_of('awp_scores', $scope, $run, $workflow)
ORDER BY run_id, iteration;
