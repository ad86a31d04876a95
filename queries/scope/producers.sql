-- The producers that have decisions in the store, or metrics that count them.
SELECT producer FROM decisions
UNION
SELECT 'appa' FROM _metric_increments WHERE starts_with(name, 'appa.policy.')
ORDER BY producer;
