-- The checks in $scope and those of them that only the event log shows; and the checks with no time, which
-- would be in it but for its period. $any_time is the same scope without the period.
SELECT count(*) FILTER (is_selected), count(*) FILTER (is_selected AND shown_by = 'event log'),
       count(*) FILTER (time IS NULL AND NOT coalesce(is_selected, false))
FROM (
    SELECT time, shown_by, _selected($scope, time, resource_id, policy_id, tool) AS is_selected
    FROM checks
    WHERE _selected($any_time, time, resource_id, policy_id, tool)
);
