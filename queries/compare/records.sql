-- The counts behind the rates of remedies, external calls, store failures and hooks, by side and conversation, and
-- for the first two also by tool or external. `hour` is that of a row's first record. Conversations are numbered
-- from 1; 0 holds the records that name none. Rows on neither side are kept, as dropping them early would test
-- every record twice.
WITH counted AS MATERIALIZED (
    SELECT _side($before, $after, time, resource_id, policy_id, tool) AS side, conversation, min(time) AS time,
           tool AS subject, count(*) AS attempts,
           count_if(outcome = 'executed') AS executed, count_if(outcome = 'declined') AS declined,
           count_if(outcome = 'no_answer') AS no_answer, count_if(outcome = 'refused') AS refused
    FROM remedies
    GROUP BY ALL
    UNION ALL BY NAME
    SELECT _side($before, $after, time, resource_id, policy_id, tool) AS side, conversation, min(time) AS time,
           name AS subject, count(outcome) AS external_calls, count_if(outcome = 'no_answer') AS unanswered
    FROM external_calls
    GROUP BY ALL
    UNION ALL BY NAME
    SELECT _side($before, $after, time, resource_id, policy_id, tool) AS side, conversation, min(time) AS time,
           count_if(component = 'store') AS store_failures
    FROM failures
    GROUP BY ALL
    UNION ALL BY NAME
    SELECT _side($before, $after, time, resource_id, policy_id, tool) AS side, conversation, min(time) AS time,
           count(*) AS checks, count(*) FILTER (outcome = 'error') AS errors, count(error_type) AS explained_errors
    FROM checks
    GROUP BY ALL
    UNION ALL BY NAME
    SELECT _side($before, $after, time, resource_id, policy_id, NULL) AS side, conversation, min(time) AS time,
           count(*) AS hooks, count(*) FILTER (outcome = 'refused') AS refused_hooks
    FROM hooks
    GROUP BY ALL
), conversations AS (
    SELECT conversation, row_number() OVER (ORDER BY conversation) AS number
    FROM (SELECT DISTINCT conversation FROM counted WHERE conversation IS NOT NULL)
), subjects AS (
    SELECT subject, row_number() OVER (ORDER BY subject) AS number
    FROM (SELECT DISTINCT subject FROM counted WHERE subject IS NOT NULL)
), sides AS (
    -- Where no error has its cause, the logs and span events that name store faults are missing.
    SELECT side, CASE WHEN sum(errors) > 0 AND sum(explained_errors) = 0 THEN 'needs logs or span events' END AS faults_unseen
    FROM counted
    GROUP BY side
)
SELECT side, coalesce(c.number, 0) AS conversation, coalesce(s.number, 0) AS subject, _hour_of_week(time) AS hour,
       coalesce(COLUMNS(counted.* EXCLUDE (side, conversation, time, subject))::BIGINT, 0), faults_unseen
FROM counted
JOIN sides USING (side)
LEFT JOIN conversations AS c USING (conversation)
LEFT JOIN subjects AS s USING (subject);
