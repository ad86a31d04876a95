-- Each policy and resource attribute, as NAME=VALUE, with when it was first seen and the conversations that had
-- it within $scope.
WITH seen AS (
    SELECT policy_id, resource_id, min(time) AS first_time,
           list(DISTINCT conversation) FILTER (_selected($scope, time, resource_id, policy_id, NULL)) AS conversations
    FROM checks
    WHERE NOT _is_stray('appa', time)
    GROUP BY ALL
), traits AS (
    SELECT 'policy=' || coalesce(p.name, left(policy_id, 12)) AS trait, first_time, conversations
    FROM seen LEFT JOIN raw_policies AS p USING (policy_id)
    WHERE policy_id IS NOT NULL
    UNION ALL
    SELECT name || '=' || value, first_time, conversations FROM seen JOIN _cohort_values USING (resource_id)
)
SELECT trait, min(first_time) AS first_time, list_distinct(flatten(list(conversations))) AS conversations
FROM traits
GROUP BY trait
ORDER BY trait LIKE 'resource.%', trait;
