-- What the searches for incidents and for cohorts share.

-- Whether a check or a call took so many `times` longer than `quick`, the lower quartile of its tool or
-- external, and noticeably so. That quartile shows the usual time even where most of the period was slow.
CREATE OR REPLACE MACRO _is_unusually_slow(seconds, quick, times) AS seconds > greatest(times * quick, quick + 0.02);

-- Each attribute of each resource once, under its short name if it has one. An attribute with very many
-- values, such as a process id, names no cohorts.
CREATE OR REPLACE VIEW _cohort_values AS
SELECT resource_id, entry.key AS name, entry.value AS value,
       count(DISTINCT entry.value) OVER (PARTITION BY entry.key) AS variety
FROM (SELECT resource_id, unnest(map_entries(named)) AS entry FROM _resources)
WHERE entry.value IS NOT NULL AND entry.key NOT IN (
    'resource.service.name', 'resource.service.version', 'resource.deployment.environment',
    'resource.deployment.environment.name', 'resource.host.name', 'resource.host.id'
)
QUALIFY variety <= 200;
