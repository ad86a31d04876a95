-- How many denials and errors lack each fact, for want of their span or of their log and span event.
SELECT count(*) FILTER (stuck IS NULL) AS stuck,
       count(*) FILTER (outcome = 'error' AND error_type IS NULL) AS error_type,
       count(*) FILTER (outcome = 'denied' AND conversation IS NULL) AS conversation
FROM checks
WHERE outcome IN ('denied', 'error') AND _selected($scope, time, resource_id, policy_id, tool);
