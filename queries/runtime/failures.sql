-- Runtime failures, and how many checks they ended.
SELECT COLUMNS('^by_'), _by($by, 'component', component) AS by_component,
       _by($by, 'error_type', error_type) AS by_error_type, _by($by, 'operation', operation) AS by_operation,
       _by($by, 'tool', tool) AS by_tool,
       count(*) AS failures, nullif(count(DISTINCT conversation), 0) AS conversations,
       count(DISTINCT coalesce(trace_id || span_id, time_ns::VARCHAR)) FILTER (check_outcome = 'error') AS failed_checks,
       min(time) AS first_time, max(time) AS last_time, 'events' AS source
FROM _split('failures', $by)
WHERE _selected($scope, time, resource_id, policy_id, tool)
GROUP BY ALL;
