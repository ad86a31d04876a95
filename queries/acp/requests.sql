-- Permission requests by what was asked or, without content, by kind. The longest total wait comes first.
SELECT request, kind, tool_kind, count(*) AS requests, count(*) FILTER (outcome = 'allowed') AS allowed,
       count(*) FILTER (outcome = 'denied') AS denied, count(*) FILTER (timed_out) AS timed_out,
       count(*) FILTER (outcome = 'unanswered') AS unanswered,
       count(DISTINCT session_id) AS sessions, sum(wait_s::DECIMAL(22, 9))::DOUBLE AS wait_s,
       quantile_cont(wait_s, 0.5) AS wait_p50_s, min(time) AS first_time, max(time) AS last_time,
       list_distinct(arg_max(session_id, (time, session_id), 20)).list_sort()[:3] AS example_sessions, has_content
FROM _acp_asked
WHERE _selected($scope, time, resource_id, NULL, NULL)
GROUP BY request, kind, tool_kind, has_content
ORDER BY wait_s DESC NULLS LAST, requests DESC, request, kind, tool_kind, has_content;
