-- Traced model calls and their tokens.
SELECT model, count(DISTINCT run_id) AS runs, count(*) AS calls, count(*) - count(total_tokens) AS calls_without_usage,
       sum(prompt_tokens)::BIGINT AS prompt_tokens, sum(completion_tokens)::BIGINT AS completion_tokens,
       sum(total_tokens)::BIGINT AS total_tokens
FROM _awp_rows_of('awp_llm_calls', $scope, $run, $workflow)
GROUP BY model
ORDER BY total_tokens DESC NULLS LAST, model;
