-- Whether the store has APPA's metrics, and none of its checks.
SELECT NOT EXISTS (FROM checks) AND EXISTS (FROM _metric_increments WHERE starts_with(name, 'appa.'));
