-- Whether the decisions in $scope may include forged ones. The Collector's debug text escapes nothing, so an agent's
-- text in it can imitate whole batches of records. In APPA's telemetry the only such text is a report's message.
WITH records AS (
    SELECT name, start_ns AS time_ns, origin_id FROM raw_spans
    UNION ALL
    SELECT coalesce(event, event_name), coalesce(time_ns, observed_ns), origin_id FROM raw_logs
), only_in_debug_text AS (
    SELECT _timestamp(time_ns) AS time
    FROM records SEMI JOIN (FROM raw_origins WHERE format = 'collector-debug-text') USING (origin_id)
    WHERE starts_with(name, $scope.producer || '.')
), period AS (
    SELECT min(time) AS first_time, max(time) AS last_time
    FROM decisions
    WHERE producer = $scope.producer AND _selected($scope, time, resource_id, policy_id, tool)
)
SELECT EXISTS (FROM only_in_debug_text, period WHERE time BETWEEN first_time AND last_time)
       AND ($scope.producer <> 'appa' OR EXISTS (FROM reports));
