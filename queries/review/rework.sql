-- What each run spent after each gate's first rejection, the most first.
SELECT r.workflow, w.gate, w.root_run_id, w.iterations_after, w.tokens_after
FROM _awp_rework AS w JOIN _awp_chosen($scope, NULL, NULL) AS r USING (run_id)
ORDER BY w.tokens_after DESC NULLS LAST, run_id, w.gate;
