-- Episodes that began within the filters, and how they ended, whenever that was.
SELECT COLUMNS('^by_'), _by($by, 'tool', tool) AS by_tool,
       count(*) AS episodes, count(DISTINCT conversation) AS conversations, sum(denials)::BIGINT AS denials,
       count(*) FILTER (resolved) AS resolved, count(*) FILTER (NOT resolved) AS unresolved,
       avg(resolved::INTEGER) AS resolved_share, count(*) FILTER (remedied) AS remedied,
       count(*) FILTER (denials >= $loop) AS retry_loops, max(denials) AS most_denials,
       median(duration_s) FILTER (resolved) AS resolve_p50_s
FROM _split('episodes', $by)
WHERE _selected($scope, time, resource_id, policy_id, tool)
GROUP BY ALL;
