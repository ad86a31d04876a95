-- The runs whose id is $text, or begins or ends with it. An exact match comes first.
SELECT run_id FROM awp_runs
WHERE starts_with(run_id, $text) OR ends_with(run_id, $text)
ORDER BY run_id <> $text, run_id;
