-- How many resources made the checks in scope, and under how many policies.
SELECT count(DISTINCT coalesce(resource_id, 0)), count(DISTINCT coalesce(label, policy_id))
FROM (SELECT DISTINCT resource_id, policy_id FROM checks WHERE _selected($scope, time, resource_id, policy_id, tool))
LEFT JOIN _policies USING (policy_id);
