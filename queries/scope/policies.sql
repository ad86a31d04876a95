-- Every policy id that the checks carry or that the user registered, with its name if it has one.
SELECT policy_id, name
FROM (SELECT DISTINCT policy_id FROM checks WHERE policy_id IS NOT NULL)
FULL JOIN _policies USING (policy_id)
ORDER BY policy_id;
