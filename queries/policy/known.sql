-- Every policy that has checks or a text, oldest first; those without checks come last.
-- `versions` are those of the runtimes that ran it, if telemetry tells them for every machine. OpenAPPA's own
-- versions begin with 0, and any other is that of a program which embeds it.
WITH on_machines AS (
    SELECT policy_id, count(*) AS checks, bool_or(list_contains(gaps, 'cap')) AS saw_cap,
           list(DISTINCT version) FILTER (version IS NOT NULL) AS versions
    FROM checks LEFT JOIN resources USING (resource_id)
    WHERE policy_id IS NOT NULL
    GROUP BY policy_id, checks.machine
), seen AS (
    SELECT policy_id, sum(checks)::BIGINT AS checks, bool_or(saw_cap) AS saw_cap,
           CASE WHEN bool_and(list_bool_and([regexp_full_match(v, '0\.\d+\.\d+') FOR v IN versions]) IS TRUE)
                THEN list_sort(list_distinct(flatten(list(versions)))) END AS versions
    FROM on_machines
    GROUP BY policy_id
)
SELECT policy_id, name, root, files, generation, host, coalesce(checks, 0) AS checks,
       coalesce(saw_cap, false) AS saw_cap, coalesce(recorded, false) AS recorded, coalesce(versions, []) AS versions
FROM seen
FULL JOIN _policies USING (policy_id)
LEFT JOIN _policy_order USING (policy_id)
ORDER BY place NULLS LAST, added_at, policy_id;
