-- The policies with checks in scope, in the order in which they took over. The ids
-- registered under one name are one policy. The revisions of a deployment keep their own order, as an
-- export can open with the newer one.
WITH seen AS (
    SELECT policy_id,
           try_cast(regexp_extract(policy_id, '@(\d+)$', 1) AS HUGEINT) AS revision,
           bool_or(_selected($scope, time, resource_id, policy_id, tool)) AS in_scope
    FROM checks
    WHERE policy_id IS NOT NULL
    GROUP BY policy_id
), dated AS (
    SELECT *, min(start) OVER (
        PARTITION BY regexp_replace(policy_id, '@\d+$', '@') ORDER BY revision DESC
    ) AS in_place_by
    FROM seen
    LEFT JOIN _policy_starts USING (policy_id)
)
SELECT coalesce(name, policy_id) AS label, list(policy_id ORDER BY policy_id) AS ids
FROM dated
LEFT JOIN raw_policies USING (policy_id)
LEFT JOIN _recorded_policy_order USING (policy_id)
GROUP BY label
HAVING bool_or(in_scope)
ORDER BY min(in_place_by), min(place), min(revision), label;
