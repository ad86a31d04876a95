-- Each policy that checks ran under or that was registered, oldest first.
SELECT coalesce(p.name, policy_id) AS name, coalesce(c.count, 0) AS count, coalesce(c.conversations, 0) AS conversations,
       c.first_time, c.last_time, policy_id,
       coalesce('registered for ' || p.policy_id, 'not registered') AS detail
FROM (
    SELECT policy_id, count(*) AS count, count(DISTINCT conversation) AS conversations,
           min(time) AS first_time, max(time) AS last_time
    FROM checks
    WHERE policy_id IS NOT NULL
    GROUP BY policy_id
) AS c
FULL JOIN raw_policies AS p USING (policy_id)
ORDER BY first_time NULLS LAST, policy_id;
