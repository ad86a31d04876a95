-- Tool calls, with their failures by class. A refusal is one class of failure.
SELECT tool, count(DISTINCT run_id) AS runs, count(*) AS calls, count(*) FILTER (ok) AS ok,
       count(*) FILTER (NOT ok) AS failed,
       CASE WHEN count(refused) = count(*) THEN count(*) FILTER (refused) END AS refused,
       array_to_string(list_transform(
           map_entries(histogram(coalesce(failure, 'unknown')) FILTER (NOT ok)), lambda e: e.key || ' ' || e.value
       ), ', ') AS causes
FROM _awp_rows_of('awp_tool_calls', $scope, $run, $workflow)
GROUP BY tool
ORDER BY failed DESC, calls DESC, tool;
