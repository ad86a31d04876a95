-- A row for each metric, subject, conversation and ten minutes: a visit. A NULL subject stands for all tools or
-- all externals. A visit is `hit` if it has an event or, for a time, if its median is five times the usual
-- one and 50 ms more. Series in which fewer than three visits are hit are left out.
WITH checked AS (
    SELECT tool AS subject, conversation, min(time) AS first_time, max(time) AS last_time,
           count(*) AS checks, count(*) FILTER (outcome = 'error') AS errors,
           min(time) FILTER (outcome = 'error') AS first_error, max(time) FILTER (outcome = 'error') AS last_error,
           count(*) FILTER (has_span AND outcome IN ('allowed', 'denied')) AS classified,
           count(*) FILTER (denial_kind = 'blocked') AS blocks,
           min(time) FILTER (denial_kind = 'blocked') AS first_block,
           max(time) FILTER (denial_kind = 'blocked') AS last_block,
           median(duration_s) AS seconds
    FROM (SELECT *, time_ns // 600000000000 AS slot FROM checks)
    WHERE _selected($scope, time, resource_id, policy_id, tool)
    GROUP BY conversation, slot, ROLLUP (tool)
    HAVING tool IS NOT NULL OR grouping(tool) = 1
), called AS (
    SELECT name AS subject, conversation, min(time) AS first_time, max(time) AS last_time,
           count(outcome) AS calls, count(*) FILTER (outcome = 'no_answer') AS unanswered,
           min(time) FILTER (outcome = 'no_answer') AS first_event, max(time) FILTER (outcome = 'no_answer') AS last_event,
           -- An authority is often a person, who may take long.
           median(duration_s) FILTER (role IS DISTINCT FROM 'authority') AS seconds
    FROM (SELECT *, time_ns // 600000000000 AS slot FROM external_calls)
    WHERE _selected($scope, time, resource_id, policy_id, tool)
    GROUP BY conversation, slot, ROLLUP (name)
    HAVING name IS NOT NULL OR grouping(name) = 1
), attempted AS (
    SELECT tool AS subject, conversation, min(time) AS first_time, max(time) AS last_time,
           count(outcome) AS attempts, count(*) FILTER (outcome <> 'executed') AS failed,
           min(time) FILTER (outcome <> 'executed') AS first_event, max(time) FILTER (outcome <> 'executed') AS last_event
    FROM (SELECT *, time_ns // 600000000000 AS slot FROM remedies)
    WHERE _selected($scope, time, resource_id, policy_id, tool)
    GROUP BY conversation, slot, ROLLUP (tool)
    HAVING tool IS NOT NULL OR grouping(tool) = 1
), visits(metric, subject, conversation, first_time, last_time, events, trials, seconds) AS (
    SELECT 'error_rate', subject, conversation, coalesce(first_error, first_time), coalesce(last_error, last_time),
           errors, checks, NULL::DOUBLE FROM checked
    UNION ALL
    SELECT 'block_rate', subject, conversation, coalesce(first_block, first_time), coalesce(last_block, last_time),
           blocks, classified, NULL FROM checked
    UNION ALL
    SELECT 'check_time_s', subject, conversation, first_time, last_time, 0, checks, seconds FROM checked WHERE seconds IS NOT NULL
    UNION ALL
    SELECT 'external_no_answer_rate', subject, conversation, coalesce(first_event, first_time),
           coalesce(last_event, last_time), unanswered, calls, NULL FROM called
    UNION ALL
    SELECT 'external_time_s', subject, conversation, first_time, last_time, 0, calls, seconds FROM called WHERE seconds IS NOT NULL
    UNION ALL
    SELECT 'remedy_failure_rate', subject, conversation, coalesce(first_event, first_time),
           coalesce(last_event, last_time), failed, attempts, NULL FROM attempted
), judged AS (
    -- The lower quartile, so that the usual time is known even where most of the period was slow.
    SELECT *, events > 0 OR coalesce(seconds > 5 * quantile_cont(seconds, 0.25) OVER (PARTITION BY metric, subject) + 0.05, false) AS hit
    FROM visits
    WHERE trials > 0 AND conversation IS NOT NULL AND first_time IS NOT NULL AND NOT _is_stray('appa', first_time)
)
FROM judged
QUALIFY count(*) FILTER (hit) OVER (PARTITION BY metric, subject) >= 3
ORDER BY metric, subject, first_time, conversation;
