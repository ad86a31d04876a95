-- AWP's top-level runs on the sides $before (0) and $after (1), numbered from 1, as are their workflows from 0.
-- A column is NULL where a run does not record it.
SELECT _side_by_traits($before, $after, run_id, start_time, resource_id, NULL, NULL) AS side,
       row_number() OVER (ORDER BY run_id) AS conversation, dense_rank() OVER (ORDER BY workflow) - 1 AS subject,
       succeeded, tokens, run_time_s, iterations, gate_rejections, evaluation_score, NOT has_ended AS unended,
       CASE WHEN NOT has_ended THEN 'leaves out the runs with no recorded end' END AS end_doubt
FROM _awp_top_runs
ORDER BY conversation;
