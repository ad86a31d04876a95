-- The producers that have decisions in the store, or metrics that count them. Without any, those that have
-- turns or runs.
WITH deciding AS (
    SELECT producer FROM decisions
    UNION
    SELECT 'appa' FROM _metric_increments WHERE starts_with(name, 'appa.policy.')
)
FROM deciding
UNION
SELECT producer FROM _work WHERE NOT EXISTS (FROM deciding)
ORDER BY producer;
