-- The text of each policy id: the one that the user added, else the one in the runtime's event log.
-- Only runtimes of the generation G3 number their policies. An id for which two logs have different texts,
-- as two machines' `default@1` can, has none.
CREATE OR REPLACE VIEW _policies AS
WITH recorded AS (
    SELECT policy_id, regexp_replace(left(policy_id, if(policy_id = min(key), 12, 60)), '[^\w-]', '-', 'g') || '.toml' AS root,
           min(text) AS text, CASE WHEN policy_id <> min(key) THEN 'G3' END AS generation
    FROM raw_policy_texts
    GROUP BY policy_id
    HAVING min(key) = max(key)
)
SELECT *, false AS recorded FROM raw_policies
UNION ALL BY NAME
SELECT policy_id, root, MAP {root: text} AS files, generation, true AS recorded
FROM recorded
ANTI JOIN raw_policies USING (policy_id);

-- The order of recorded policies, for checks that have no times: revisions by their number, others by the
-- first root that was opened under them.
CREATE OR REPLACE VIEW _recorded_policy_order AS
WITH numbered AS (
    SELECT policy_id, regexp_extract(policy_id, '^(.*)@\d+$', 1) AS deployment,
           try_cast(regexp_extract(policy_id, '@(\d+)$', 1) AS BIGINT) AS revision, min(first_root) AS first_root
    FROM raw_policy_texts
    GROUP BY policy_id
)
SELECT policy_id, row_number() OVER (
    ORDER BY revision IS NOT NULL, if(revision IS NULL, first_root, deployment_first), deployment, revision, policy_id
) AS place
FROM (SELECT *, min(first_root) OVER (PARTITION BY deployment) AS deployment_first FROM numbered);
