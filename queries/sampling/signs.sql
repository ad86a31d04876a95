-- What the whole store holds of the three signs of a sample. This is far cheaper than tallies.sql and counted.sql.
SELECT (SELECT count(*) FROM _declared_samples) AS declared,
       (SELECT count(*) FROM _checks WHERE NOT has_span) AS without_span,
       coalesce((SELECT max(checks) FROM (
           SELECT sum(amount) AS checks FROM _metric_increments WHERE name = 'appa.policy.decisions' GROUP BY source
       )), 0) - (SELECT count(*) FROM _checks)
           - coalesce((SELECT value::BIGINT FROM meta WHERE key = 'forgotten_checks'), 0) AS only_in_metrics;
