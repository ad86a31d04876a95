-- Requests for approval, by their answer. `per_conversation` is over all the conversations of the same period, policy
-- or cohort, whether they asked or not. $every_tool is the scope without its filter on tools.
WITH asked AS (
    SELECT COLUMNS('^by_'), _by($by, 'tool', tool) AS by_tool, _by($by, 'authority', authority) AS by_authority,
           hash(by_policy, by_conversation, by_hour, by_day, by_week, by_cohort) AS traffic,
           count(*) AS asked, count_if(answer = 'approved')::BIGINT AS approved,
           count_if(answer = 'refused')::BIGINT AS refused,
           CASE WHEN count(time) > 0 THEN count_if(answer = 'no_answer')::BIGINT END AS no_answer,
           nullif(count(DISTINCT conversation), 0) AS conversations,
           -- A sum of decimals does not depend on the order of the rows.
           median(duration_s) AS wait_p50_s, sum(duration_s::DECIMAL(22, 9))::DOUBLE AS wait_total_s,
           min(time) AS first_time, max(time) AS last_time
    FROM _split('approvals', $by)
    WHERE _selected($scope, time, resource_id, policy_id, tool)
    GROUP BY ALL
), everyone AS (
    SELECT hash(by_policy, by_conversation, by_hour, by_day, by_week, by_cohort) AS traffic,
           nullif(count(DISTINCT conversation), 0) AS all_conversations
    FROM _split('checks', $by)
    WHERE _selected($every_tool, time, resource_id, policy_id, tool)
    GROUP BY ALL
)
SELECT COLUMNS('^by_'), asked, approved, refused, no_answer, conversations, asked / all_conversations AS per_conversation,
       wait_p50_s, wait_total_s, first_time, last_time
FROM asked
LEFT JOIN everyone USING (traffic);
