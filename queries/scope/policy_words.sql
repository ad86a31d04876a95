-- What the user can write for each policy: its id and name, the hash of its text, and the ids that runtimes gave it.
-- `label` is equal for ids that count as one policy.
WITH policies AS (
    SELECT policy_id, name, coalesce(label, policy_id) AS label FROM _policy_order FULL JOIN _policies USING (policy_id)
)
SELECT policy_id, name, label, min(key) AS key, coalesce(list(runtime_id) FILTER (runtime_id IS NOT NULL), []) AS runtime_ids,
       (SELECT list(DISTINCT machine ORDER BY machine) FROM _deployments AS d
        WHERE d.policy_id = policies.policy_id AND machine IS NOT NULL) AS machines
FROM policies LEFT JOIN _policy_ids USING (policy_id)
GROUP BY policy_id, name, label
ORDER BY policy_id;
