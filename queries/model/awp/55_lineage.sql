-- Each run that a record names, with its place in the delegation tree. `path` runs from the top-level run down.
CREATE OR REPLACE TABLE _awp_lineage AS
WITH RECURSIVE mentions AS (
    SELECT run_id, parent_run_id, parent_worker FROM _awp_records
    UNION ALL SELECT sub_run_id, run_id, worker FROM _awp_records WHERE sub_run_id IS NOT NULL
    UNION ALL SELECT run_id, parent_run_id, parent_worker FROM _awp_spans
),
parents AS MATERIALIZED (
    SELECT run_id, min(parent_run_id) AS parent_run_id,
           min(parent_worker) FILTER (parent_run_id IS NOT NULL) AS parent_worker
    FROM mentions
    WHERE run_id IS NOT NULL
    GROUP BY run_id
),
paths AS (
    SELECT run_id, [run_id] AS path FROM parents
    UNION ALL
    SELECT paths.run_id, list_prepend(above.parent_run_id, path)
    FROM paths JOIN parents AS above ON above.run_id = path[1]
    WHERE NOT list_contains(path, above.parent_run_id) AND above.parent_run_id IS NOT NULL
)
SELECT parents.*, path, path[1] AS root_run_id, len(path) - 1 AS depth
FROM parents
JOIN (SELECT run_id, arg_max(path, len(path)) AS path FROM paths GROUP BY run_id) USING (run_id);
