-- What each workflow's top-level runs came to, with their sub-runs. The most tokens come first.
SELECT workflow, count(*) AS runs, count(*) FILTER (succeeded) AS succeeded_runs,
       count(*) FILTER (NOT succeeded) AS failed_runs, avg(succeeded::INTEGER) AS run_success_rate,
       sum(tokens)::BIGINT AS tokens, avg(tokens) AS tokens_per_run,
       sum(if(succeeded, 0 * tokens, tokens)) FILTER (succeeded IS NOT NULL)::BIGINT AS failed_run_tokens,
       sum(budget_tokens)::BIGINT AS budget_tokens, sum(traced_tokens)::BIGINT AS traced_tokens,
       count(tokens) AS runs_with_tokens, count(*) FILTER (NOT has_ended) AS runs_without_end,
       sum(run_time_s ORDER BY run_id) AS total_time_s, avg(run_time_s ORDER BY run_id) AS run_time_s,
       avg(iterations) AS iterations_per_run, avg(gate_rejections) AS gate_rejections_per_run,
       avg(evaluation_score ORDER BY run_id) AS evaluation_score, min(start_time) AS first_time, max(end_time) AS last_time
FROM _awp_top_runs
WHERE run_id IN (SELECT run_id FROM _awp_chosen($scope, $run, $workflow))
GROUP BY workflow
ORDER BY tokens DESC NULLS LAST, runs DESC, workflow;
