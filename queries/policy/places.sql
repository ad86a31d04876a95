-- Where each call of steps.sql stands, for the conversations with these $numbers. Both count alike:
-- `number` the conversations in $scope from 1, and `position` the calls of each from 0.
WITH conversations AS (
    SELECT conversation, row_number() OVER (ORDER BY conversation)::INTEGER AS number
    FROM _decisions
    WHERE producer = $producer AND conversation IS NOT NULL AND _selected($scope, time, resource_id, policy_id, tool)
    GROUP BY conversation
)
SELECT number, conversation, row_number() OVER (PARTITION BY number ORDER BY depth) - 1 AS position,
       time, depth, call_id, arguments
FROM _steps
JOIN conversations USING (conversation)
WHERE producer = $producer AND kind = 'call' AND number IN (SELECT unnest($numbers::INTEGER[]));
