-- Per side, conversation, hour of the week and tool or external, the counts behind the rates of remedies, external
-- calls, store failures and hooks.
-- Conversations are numbered from 1; 0 holds the records that name none. Rows on neither side
-- are kept, as dropping them early would test every record twice.
WITH counted AS MATERIALIZED (
    SELECT _side($before, $after, time, resource_id, policy_id, tool) AS side, conversation,
           _hour_of_week(time) AS hour, tool AS subject, count(*) AS attempts,
           count_if(outcome = 'executed') AS executed, count_if(outcome = 'declined') AS declined,
           count_if(outcome = 'no_answer') AS no_answer, count_if(outcome = 'refused') AS refused
    FROM remedies
    GROUP BY ALL
    UNION ALL BY NAME
    SELECT _side($before, $after, time, resource_id, policy_id, tool) AS side, conversation,
           _hour_of_week(time) AS hour, name AS subject,
           count(outcome) AS external_calls, count_if(outcome = 'no_answer') AS unanswered
    FROM external_calls
    GROUP BY ALL
    UNION ALL BY NAME
    SELECT _side($before, $after, time, resource_id, policy_id, tool) AS side, conversation,
           _hour_of_week(time) AS hour,
           count_if(component = 'store') AS store_failures
    FROM failures
    GROUP BY ALL
    UNION ALL BY NAME
    SELECT _side($before, $after, time, resource_id, policy_id, tool) AS side, conversation,
           _hour_of_week(time) AS hour, count(*) AS checks,
           count(*) FILTER (outcome = 'error') AS errors, count(error_type) AS explained_errors
    FROM checks
    GROUP BY ALL
    UNION ALL BY NAME
    SELECT _side($before, $after, time, resource_id, policy_id, NULL) AS side, conversation,
           _hour_of_week(time) AS hour, count(*) AS hooks,
           count(*) FILTER (outcome = 'refused') AS refused_hooks
    FROM hooks
    GROUP BY ALL
)
SELECT side,
       CASE WHEN conversation IS NULL THEN 0 ELSE dense_rank() OVER (ORDER BY conversation NULLS LAST) END AS conversation,
       hour, dense_rank() OVER (ORDER BY subject) - 1 AS subject,
       coalesce(sum(COLUMNS(* EXCLUDE (side, conversation, hour, subject))), 0)::BIGINT,
       -- Where no error has its cause, the logs and span events that name store faults are missing.
       CASE WHEN sum(sum(counted.errors)) OVER whole_side > 0 AND sum(sum(counted.explained_errors)) OVER whole_side = 0
            THEN 'needs logs or span events' END AS faults_unseen
FROM counted
GROUP BY side, counted.conversation, hour, counted.subject
WINDOW whole_side AS (PARTITION BY side);
