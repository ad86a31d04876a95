-- How many of APPA's records are in scope, and the time of its checks or, without any, of its metrics.
-- Strays are counted, but set no time.
WITH checked AS (
    SELECT count(*) AS checks, count(*) FILTER (has_span) AS spans,
           min(time) FILTER (NOT _is_stray('appa', time)) AS first_time,
           max(time) FILTER (NOT _is_stray('appa', time)) AS last_time
    FROM checks
    WHERE _selected($scope, time, resource_id, policy_id, tool)
), others AS (
    SELECT time FROM remedies WHERE _selected($scope, time, resource_id, policy_id, tool)
    UNION ALL
    SELECT time FROM external_calls WHERE _selected($scope, time, resource_id, policy_id, tool)
    UNION ALL
    SELECT time FROM failures WHERE _selected($scope, time, resource_id, policy_id, tool)
    UNION ALL
    SELECT time FROM hooks WHERE _selected($scope, time, resource_id, policy_id, NULL)
    UNION ALL
    SELECT _timestamp(time_ns) FROM _reports WHERE _selected($scope, _timestamp(time_ns), resource_id, policy_id, NULL)
    UNION ALL
    SELECT time FROM metric_points WHERE name LIKE 'appa.%' AND _selected($scope, time, resource_id, NULL, NULL)
                                     AND NOT _is_stray('appa metrics', time)
)
SELECT checks + other.records AS records, spans, coalesce(c.first_time, other.first_time) AS first_time,
       coalesce(c.last_time, other.last_time) AS last_time
FROM checked AS c, (SELECT count(*) AS records, min(time) AS first_time, max(time) AS last_time FROM others) AS other;
