-- Where each check of steps.sql stands, for the conversations with these $numbers. Both count alike:
-- `number` the conversations in $scope from 1, and `position` the checks of each from 0.
WITH conversations AS (
    SELECT conversation, row_number() OVER (ORDER BY conversation)::INTEGER AS number
    FROM checks
    WHERE conversation IS NOT NULL AND _selected($scope, time, resource_id, policy_id, tool)
    GROUP BY conversation
)
SELECT number, conversation, row_number() OVER (PARTITION BY number ORDER BY depth) - 1 AS position,
       time, depth, call_id
FROM checks
JOIN conversations USING (conversation)
WHERE tool IS NOT NULL AND number IN (SELECT unnest($numbers::INTEGER[]));
