-- Every policy that has checks or a text, oldest first; those without checks come last.
-- `versions` are those of the runtimes that ran it, as far as telemetry tells them.
WITH seen AS (
    SELECT policy_id, count(*) AS checks, bool_or(list_contains(gaps, 'cap')) AS saw_cap,
           list(DISTINCT version ORDER BY version) FILTER (version IS NOT NULL) AS versions
    FROM checks LEFT JOIN resources USING (resource_id)
    WHERE policy_id IS NOT NULL
    GROUP BY policy_id
)
SELECT policy_id, name, root, files, generation, host, coalesce(checks, 0) AS checks,
       coalesce(saw_cap, false) AS saw_cap, coalesce(recorded, false) AS recorded, coalesce(versions, []) AS versions
FROM seen
FULL JOIN _policies USING (policy_id)
LEFT JOIN _policy_order USING (policy_id)
ORDER BY place NULLS LAST, added_at, policy_id;
