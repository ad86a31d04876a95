-- The checks of the hours in which $scope has any, by the records that show them and the chances that those
-- declare. The policy filter only chooses the hours, as a check without its span names no policy.
WITH timed AS NOT MATERIALIZED (
    SELECT *, _timestamp(time_ns) AS time, time_ns // 3600000000000 AS hour FROM _checks
), hours AS (
    SELECT hour, bool_or(has_span) AS has_spans,
           bool_or(shown_by <> 'telemetry') AS is_filled_in  -- by the runtime's own records, which are never sampled
    FROM timed
    WHERE _selected($scope, time, resource_id, policy_id, tool)
    GROUP BY hour
)
SELECT has_spans AS in_hour_with_spans, has_span, has_decision_log AS has_log,
       coalesce(span_chance, 1) AS span_chance, coalesce(log_chance, 1) AS log_chance,
       count(*) AS checks,
       count(*) FILTER (outcome = 'denied') AS denied,
       count(*) FILTER (outcome = 'error') AS errors,
       count(*) FILTER (duration_s > 2 * (SELECT avg(duration_s) FROM _checks)) AS slow
FROM timed
JOIN hours USING (hour)
LEFT JOIN _declared_samples AS d ON d.trace = timed.trace AND d.span = timed.span AND NOT is_filled_in
WHERE _selected($any_policy, time, resource_id, policy_id, tool)
GROUP BY ALL;
