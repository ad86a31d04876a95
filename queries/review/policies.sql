-- The time that each policy ran within the filters, oldest first. Ids with one name or text are one policy.
SELECT coalesce(p.label, c.policy_id) AS policy, list(c.policy_id ORDER BY c.policy_id) AS policy_ids,
       min(first_time) AS first_time, max(last_time) AS last_time
FROM (
    SELECT policy_id, coalesce(min(time) FILTER (NOT _is_stray('appa', time)), min(time)) AS first_time,
           coalesce(max(time) FILTER (NOT _is_stray('appa', time)), max(time)) AS last_time
    FROM checks
    WHERE policy_id IS NOT NULL AND _selected($scope, time, resource_id, policy_id, tool)
    GROUP BY policy_id
) AS c
LEFT JOIN _policies AS p USING (policy_id)
LEFT JOIN _policy_order AS o USING (policy_id)
GROUP BY 1
ORDER BY max(o.place), 1;
