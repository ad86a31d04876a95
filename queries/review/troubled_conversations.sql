-- The conversations with a decision that a rate counts, those with the most first. $rate is the first word
-- of the rate's name: stuck, block, denial or error. Any other word finds none.
SELECT conversation
FROM decisions
WHERE CASE $rate WHEN 'stuck' THEN stuck WHEN 'block' THEN denial_kind = 'blocked'
                 WHEN 'denial' THEN outcome = 'denied' WHEN 'error' THEN outcome = 'error' END
  AND conversation IS NOT NULL AND producer = struct_extract($scope, 'producer')
  AND _selected($scope, time, resource_id, policy_id, tool)
GROUP BY conversation
ORDER BY count(*) DESC, conversation;
