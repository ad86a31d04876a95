-- The tools that APPA checked, for the lints that need traffic. One row per tool.
SELECT
    tool,
    count(*) AS checks,
    count(DISTINCT conversation) AS conversations,
    count(*) FILTER (error_type = 'undeclared_tool') AS undeclared
FROM checks
WHERE tool IS NOT NULL AND _selected($scope, time, resource_id, policy_id, tool)
GROUP BY tool
ORDER BY checks DESC, tool;
