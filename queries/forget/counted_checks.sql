-- The checks of telemetry that the runtime's metrics count too, and how many such were forgotten.
SELECT (SELECT count(*) FROM _checks WHERE shown_by = 'telemetry' AND outcome IS NOT NULL),
       coalesce((SELECT value::BIGINT FROM meta WHERE key = 'forgotten_checks'), 0);
