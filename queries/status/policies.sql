-- Each policy that checks ran under or that was registered, oldest first.
WITH other_ids AS (
    SELECT policy_id, 'called ' || string_agg(runtime_id, ', ' ORDER BY runtime_id) || ' by the runtime' AS called
    FROM _policy_ids
    WHERE runtime_id <> policy_id
    GROUP BY policy_id
)
SELECT coalesce(p.name, policy_id) AS name, coalesce(c.count, 0) AS count, coalesce(c.conversations, 0) AS conversations,
       c.first_time, c.last_time, policy_id,
       concat_ws('; ', CASE WHEN p.recorded THEN 'text from the event log'
                            ELSE coalesce('registered for ' || p.policy_id, 'not registered') END, called) AS detail
FROM (
    SELECT policy_id, count(*) AS count, count(DISTINCT conversation) AS conversations,
           min(time) AS first_time, max(time) AS last_time
    FROM checks
    WHERE policy_id IS NOT NULL
    GROUP BY policy_id
) AS c
FULL JOIN _policies AS p USING (policy_id)
LEFT JOIN other_ids USING (policy_id)
LEFT JOIN _policy_order AS o USING (policy_id)
ORDER BY o.place NULLS LAST, policy_id;
