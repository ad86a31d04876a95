-- One row per group and conversation, with the sums behind every rate. Decisions of no known
-- conversation share a row. `classified` counts the decisions whose kind of denial could be seen.
-- `refused` says that an authority refused every block on which the conversation stayed stuck.
-- With so many groups, count(if(...)) takes a third less time than FILTER.
SELECT COLUMNS('^by_'), _by($by, 'tool', tool) AS by_tool,
       conversation IS NOT NULL AS known, count(*) AS checks,
       count(if(outcome = 'allowed', 1, NULL)) AS allowed,
       count(if(outcome = 'denied', 1, NULL)) AS denied,
       count(if(outcome = 'error', 1, NULL)) AS errors,
       count(if(denial_kind = 'blocked', 1, NULL)) AS blocked,
       count(if(denial_kind = 'narrowing', 1, NULL)) AS narrowing,
       count(if(denial_kind = 'spawn', 1, NULL)) AS spawn,
       count(if(denial_kind = 'unexplained', 1, NULL)) AS unexplained,
       count(if(outcome = 'denied' AND denial_kind IS NULL, 1, NULL)) AS kind_unknown,
       allowed + denied AS decisions,
       count(if(has_span AND outcome IN ('allowed', 'denied'), 1, NULL)) AS classified,
       count(if(has_span, 1, NULL)) AS with_span, count(if(shown_by = 'event log', 1, NULL)) AS log_only,
       CASE WHEN bool_or(stuck) THEN true WHEN count(stuck) = count(*) THEN false END AS stuck,
       bool_and(refused_by IS NOT NULL) FILTER (r.stuck) AS refused
FROM _split('_decisions', $by) AS r
WHERE producer = $producer AND _selected($scope, time, resource_id, policy_id, tool)
GROUP BY by_policy, by_conversation, by_hour, by_day, by_week, by_cohort, by_tool, conversation;
