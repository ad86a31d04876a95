-- Per side and conversation, the counts behind the rates of remedies, external calls, store failures
-- and hooks. Conversations are numbered from 1; 0 holds the records that name none.
WITH records AS NOT MATERIALIZED (
    SELECT 'remedy' AS kind, outcome, time, conversation, policy_id, tool, service, env FROM remedies
    UNION ALL
    SELECT 'external', outcome, time, conversation, policy_id, tool, service, env FROM external_calls
    UNION ALL
    SELECT 'failure', component, time, conversation, policy_id, tool, service, env FROM failures
    UNION ALL
    SELECT 'check', outcome, time, conversation, policy_id, tool, service, env FROM checks
    UNION ALL
    SELECT 'hook', outcome, time, conversation, policy_id, NULL, service, env FROM hooks
),
counted AS (
    SELECT CASE WHEN _selected($before, time, service, env, policy_id, tool) THEN 0
                WHEN _selected($after, time, service, env, policy_id, tool) THEN 1 END AS side,
           conversation, kind, outcome, count(*) AS n
    FROM records
    WHERE side IS NOT NULL
    GROUP BY ALL
)
SELECT side,
       CASE WHEN conversation IS NULL THEN 0 ELSE dense_rank() OVER (ORDER BY conversation NULLS LAST) END AS conversation,
       coalesce(sum(n) FILTER (kind = 'remedy'), 0)::BIGINT AS attempts,
       coalesce(sum(n) FILTER (kind = 'remedy' AND outcome = 'executed'), 0)::BIGINT AS executed,
       coalesce(sum(n) FILTER (kind = 'remedy' AND outcome = 'declined'), 0)::BIGINT AS declined,
       coalesce(sum(n) FILTER (kind = 'remedy' AND outcome = 'no_answer'), 0)::BIGINT AS no_answer,
       coalesce(sum(n) FILTER (kind = 'remedy' AND outcome = 'refused'), 0)::BIGINT AS refused,
       coalesce(sum(n) FILTER (kind = 'external'), 0)::BIGINT AS external_calls,
       coalesce(sum(n) FILTER (kind = 'external' AND outcome = 'no_answer'), 0)::BIGINT AS unanswered,
       coalesce(sum(n) FILTER (kind = 'check'), 0)::BIGINT AS checks,
       coalesce(sum(n) FILTER (kind = 'failure' AND outcome = 'store'), 0)::BIGINT AS store_failures,
       coalesce(sum(n) FILTER (kind = 'hook'), 0)::BIGINT AS hooks,
       coalesce(sum(n) FILTER (kind = 'hook' AND outcome = 'refused'), 0)::BIGINT AS refused_hooks
FROM counted
GROUP BY side, counted.conversation;
