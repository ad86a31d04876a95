-- The time that each policy ran within the filters, oldest first. Ids under one name are one policy.
SELECT coalesce(p.name, c.policy_id) AS policy, list(c.policy_id ORDER BY c.policy_id) AS policy_ids,
       min(first_time) AS first_time, max(last_time) AS last_time
FROM (
    SELECT policy_id, coalesce(min(time) FILTER (NOT _is_stray('appa', time)), min(time)) AS first_time,
           coalesce(max(time) FILTER (NOT _is_stray('appa', time)), max(time)) AS last_time
    FROM checks
    WHERE policy_id IS NOT NULL AND _selected($scope, time, resource_id, policy_id, tool)
    GROUP BY policy_id
) AS c
LEFT JOIN raw_policies AS p USING (policy_id)
LEFT JOIN _recorded_policy_order AS o USING (policy_id)
LEFT JOIN _policy_starts AS s USING (policy_id)
GROUP BY 1
ORDER BY min(s.start), min(o.place), 1;
