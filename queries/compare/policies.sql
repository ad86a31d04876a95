-- The policies with checks in scope, in the order in which they first appeared in the store. The ids
-- registered under one name are one policy.
WITH seen AS (
    SELECT policy_id, min(time) AS first_time,
           bool_or(_selected($scope, time, service, env, policy_id, tool)) AS in_scope
    FROM checks
    WHERE policy_id IS NOT NULL
    GROUP BY policy_id
)
SELECT coalesce(name, policy_id) AS label, list(policy_id ORDER BY policy_id) AS ids
FROM seen
LEFT JOIN raw_policies USING (policy_id)
GROUP BY label
HAVING bool_or(in_scope)
ORDER BY min(first_time), label;
