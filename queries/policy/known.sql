-- Every policy id that has checks or a registered text, oldest first; those without checks come last.
WITH seen AS (
    SELECT policy_id, count(*) AS checks, min(time) AS first_seen,
           bool_or(list_contains(gaps, 'cap')) AS saw_cap
    FROM checks
    WHERE policy_id IS NOT NULL
    GROUP BY policy_id
)
SELECT policy_id, name, root, files, generation, host, coalesce(checks, 0) AS checks,
       coalesce(saw_cap, false) AS saw_cap, coalesce(recorded, false) AS recorded
FROM seen
FULL JOIN _policies USING (policy_id)
LEFT JOIN _recorded_policy_order USING (policy_id)
ORDER BY first_seen NULLS LAST, place, added_at, policy_id;
