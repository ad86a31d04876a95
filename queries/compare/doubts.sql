-- What could mislead in a split by policy: checks that name no policy, and so are on neither side, and
-- whether most conversations of $before started after the last one of $after.
SELECT count(*) FILTER (policy_id IS NULL), count(*) FILTER (policy_id IS NULL AND outcome = 'error'),
       median(time) FILTER (list_contains($before.policies::VARCHAR[], policy_id))
           > max(time) FILTER (list_contains($after.policies::VARCHAR[], policy_id) AND NOT _is_stray('appa', time))
FROM checks
WHERE (policy_id IS NULL OR depth = 1) AND _selected($scope, time, resource_id, policy_id, tool);
