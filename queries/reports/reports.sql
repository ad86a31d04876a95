-- Each report, with the last five denials or errors that came before it in its conversation, newest
-- first. With a tool filter, the reports that have such a tool among those.
WITH numbered AS (
    SELECT rowid AS report, _timestamp(time_ns) AS time, * EXCLUDE (document) FROM _reports
), earlier AS (
    SELECT r.report, c.time, c.tool, c.outcome, coalesce(_reason(c.denial_kind, c.gaps, c.error_type), c.outcome) AS reason,
           row_number() OVER (PARTITION BY r.report ORDER BY c.depth DESC) AS age
    FROM numbered AS r
    JOIN checks AS c ON c.conversation = r.conversation AND c.time_ns <= r.time_ns
    WHERE c.outcome IN ('denied', 'error')
), totals AS (
    SELECT report, count(*) FILTER (outcome = 'denied') AS denials_before,
           any_value(tool) FILTER (age = 1) AS last_denied_tool, max(time) AS last_denial_time
    FROM earlier
    GROUP BY report
), recent AS (
    SELECT report, list(tool) AS tools,
           list(concat(tool, ' (', reason, ')', CASE WHEN times > 1 THEN ' ×' || times END) ORDER BY age) AS recent_denials
    FROM (SELECT report, tool, reason, count(*) AS times, min(age) AS age FROM earlier WHERE age <= 5 GROUP BY ALL)
    GROUP BY report
), observed AS (
    SELECT DISTINCT conversation, true AS has_checks FROM checks SEMI JOIN numbered USING (conversation)
)
SELECT r.report_id, r.time, r.conversation, r.source, r.message, r.snapshot, r.chunks, r.chunks_expected, r.policy_id,
       CASE WHEN has_checks THEN coalesce(t.denials_before, 0) END AS denials_before,
       CASE WHEN has_checks THEN coalesce(d.recent_denials, []) END AS recent_denials,
       t.last_denied_tool, t.last_denial_time
FROM numbered AS r
LEFT JOIN totals AS t USING (report)
LEFT JOIN recent AS d USING (report)
LEFT JOIN observed USING (conversation)
WHERE _selected($scope, r.time, r.resource_id, r.policy_id, list_intersect(d.tools, $scope.tools::VARCHAR[])[1])
ORDER BY r.time, r.report_id, r.message;
