-- The policies that each known machine ran, in order.
SELECT machine AS name, conversations, first_time, last_time, policy_id,
       concat('ran ', coalesce(p.name, regexp_replace(policy_id, '^([0-9a-f]{12})[0-9a-f]{52}$', '\1')),
              CASE WHEN runtime_id <> policy_id THEN ' as ' || runtime_id END, ' for ' || installation) AS detail
FROM _deployments LEFT JOIN _policies AS p USING (policy_id)
WHERE machine IS NOT NULL
ORDER BY machine, installation NULLS FIRST, place;
