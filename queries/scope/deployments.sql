-- The deployments that have checks in $scope, in order: each machine's, and those of all machines pooled.
-- `ids` are all that count as the same policy, by their name or text.
WITH selected AS (
    SELECT machine, policy_id, min(time) AS first_time, max(time) AS last_time
    FROM checks
    WHERE policy_id IS NOT NULL AND _selected($scope, time, resource_id, policy_id, tool)
    GROUP BY ALL
), labels AS (
    SELECT coalesce(label, policy_id) AS label, list(policy_id ORDER BY policy_id) AS ids
    FROM _policy_order LEFT JOIN _policies USING (policy_id)
    GROUP BY ALL
), deployments AS (
    SELECT *, count(*) OVER (PARTITION BY is_pooled, machine, installation, policy_id) > 1 AS came_back FROM _deployments
)
SELECT is_pooled, machine, installation, label, ids, conversations, took_over, last_time, is_installed
FROM deployments AS d
JOIN labels ON list_contains(ids, d.policy_id)
SEMI JOIN selected AS s
    ON s.policy_id = d.policy_id AND (d.is_pooled OR s.machine IS NOT DISTINCT FROM d.machine)
   AND (NOT d.came_back OR (s.first_time <= d.last_time AND s.last_time >= d.first_time) IS NOT FALSE)
ORDER BY is_pooled, machine, installation, place;
