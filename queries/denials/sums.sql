-- One row per group and conversation, with the sums behind every rate. Decisions of no known
-- conversation share a row. `classified` counts the decisions whose kind of denial could be seen.
SELECT COLUMNS('^by_'), _by($by, 'tool', tool) AS by_tool,
       conversation IS NOT NULL AS known, count(*) AS checks,
       count(*) FILTER (outcome = 'allowed') AS allowed,
       count(*) FILTER (outcome = 'denied') AS denied,
       count(*) FILTER (outcome = 'error') AS errors,
       count(*) FILTER (denial_kind = 'blocked') AS blocked,
       count(*) FILTER (denial_kind = 'narrowing') AS narrowing,
       count(*) FILTER (denial_kind = 'spawn') AS spawn,
       count(*) FILTER (denial_kind = 'unexplained') AS unexplained,
       count(*) FILTER (outcome = 'denied' AND denial_kind IS NULL) AS kind_unknown,
       allowed + denied AS decisions,
       count(*) FILTER (has_span AND outcome IN ('allowed', 'denied')) AS classified,
       count(*) FILTER (has_span) AS with_span, count(*) FILTER (shown_by = 'event log') AS log_only,
       CASE WHEN bool_or(stuck) THEN true WHEN count(stuck) = count(*) THEN false END AS stuck
FROM _split('_decisions', $by)
WHERE producer = $producer AND _selected($scope, time, resource_id, policy_id, tool)
GROUP BY by_policy, by_conversation, by_hour, by_day, by_week, by_cohort, by_tool, conversation;
