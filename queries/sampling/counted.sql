-- The decisions that the records show and those that the runtime's metrics count, in the hours in which $scope has
-- checks. Metrics name no tool and no policy, so $any_check is that scope without those filters.
-- Within an hour, only the exports from its first check to just after its last are taken: the files of spans
-- may cover less time than those of metrics.
WITH hours AS (
    SELECT date_trunc('hour', time) AS hour, min(time) AS first_time, max(time) AS last_time,
           count(*) FILTER (outcome IN ('allowed', 'denied')) AS checks, count(*) FILTER (outcome = 'denied') AS denied
    FROM checks
    WHERE time IS NOT NULL AND _selected($any_check, time, resource_id, NULL, NULL)
    GROUP BY hour
    HAVING bool_or(_selected($scope, time, resource_id, policy_id, tool))
), counted AS (
    SELECT source, sum(amount) AS checks, coalesce(sum(amount) FILTER (attributes['outcome'] = 'denied'), 0) AS denied
    FROM _metric_increments AS m
    JOIN hours ON hour = date_trunc('hour', time) AND time BETWEEN first_time AND last_time + INTERVAL 5 MINUTE
    WHERE name = 'appa.policy.decisions' AND NOT is_level AND _selected($any_check, time, resource_id, NULL, NULL)
      AND (NOT is_opening OR _timestamp(start_ns) >= first_time - INTERVAL 5 MINUTE)
      AND source NOT IN (SELECT source FROM _shared_series)
    GROUP BY source
    ORDER BY source  -- OTLP comes first, and copies never add up
    LIMIT 1
)
SELECT false AS by_metrics, sum(checks)::DOUBLE AS checks, sum(denied)::DOUBLE AS denied FROM hours
UNION ALL
SELECT true, checks, denied FROM counted;
