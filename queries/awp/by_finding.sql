-- What a reviewer must hear of, gravest first: broken audit chains, security events, sub-runs over budget.
WITH found(rank, finding, run_id, subject, count, detail) AS (
    SELECT DISTINCT 1, 'broken_chain', run_id, file, 1, concat('line ', first_bad_line, ', ', reason, ': ', detail)
    FROM _awp_rows_of('awp_chains', $scope, $run, $workflow)
    WHERE NOT valid  -- DISTINCT, as a trail that has grown has a verdict for each version
    UNION ALL
    SELECT 2, 'rewritten_chain', run_id, NULL, count(*),
           concat('entries from number ', min(seq), ' on were loaded in two versions with different hashes')
    FROM _awp_rows_of('awp_audit', $scope, $run, $workflow)
    WHERE rewritten
    GROUP BY run_id
    UNION ALL
    SELECT 3, 'security_event', run_id, agent_id, count(*),
           concat_ws(' of ', coalesce(security_type, event_type), tool)
    FROM _awp_rows_of('awp_audit', $scope, $run, $workflow)
    WHERE event_type = 'security.event'
    GROUP BY run_id, agent_id, event_type, security_type, tool
    UNION ALL
    SELECT 4, 'sub_run_over_budget', run_id, concat_ws(' ', worker, resource), 1,
           format('used {:.10g} of {:.10g} {}', used, allowed, resource)
    FROM _awp_rows_of('awp_budgets', $scope, $run, $workflow)
    WHERE is_sub_run AND exceeded
)
SELECT finding, run_id, subject, count::BIGINT AS count, detail
FROM found
ORDER BY rank, run_id, subject, detail;
