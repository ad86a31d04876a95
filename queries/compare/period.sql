-- The first and last time of the checks, turns or runs in scope or, where there are none, of OpenAPPA's
-- metrics. Strays are left out.
WITH decided AS (
    SELECT min(time) AS first_time, max(time) AS last_time
    FROM (
        SELECT producer, time, conversation, resource_id, policy_id, tool FROM decisions
        WHERE producer = 'appa' OR $scope.tools IS NOT NULL
        UNION ALL BY NAME
        FROM _work
    )
    WHERE producer = $scope.producer AND _selected($scope, time, resource_id, policy_id, tool)
      AND _has_traits($scope, conversation) AND NOT _is_stray($scope.producer, time)
),
exported AS (
    SELECT min(time) AS first_time, max(time) AS last_time
    FROM _metric_increments
    WHERE $scope.producer = 'appa' AND name LIKE 'appa.policy.%' AND _selected($scope, time, resource_id, NULL, NULL)
      AND NOT _is_stray('appa metrics', time)
)
SELECT coalesce(decided.first_time, exported.first_time), coalesce(decided.last_time, exported.last_time)
FROM decided, exported;
