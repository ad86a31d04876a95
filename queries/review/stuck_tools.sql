-- For each tool: when a block first and last left a conversation stuck, and on which gaps.
SELECT tool, min(time) AS first_time, max(time) AS last_time, list_sort(list_distinct(flatten(list(gaps)))) AS gaps
FROM checks
WHERE stuck AND denial_kind = 'blocked' AND _selected($scope, time, resource_id, policy_id, tool)
GROUP BY tool;
