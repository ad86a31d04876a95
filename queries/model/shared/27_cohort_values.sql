-- Each attribute of each resource once, under its short name if it has one.
CREATE OR REPLACE VIEW _cohort_values AS
SELECT resource_id, entry.key AS name, entry.value AS value
FROM (SELECT resource_id, unnest(map_entries(named)) AS entry FROM _resources)
WHERE entry.value IS NOT NULL AND entry.key NOT IN (
    'resource.service.name', 'resource.service.version', 'resource.deployment.environment',
    'resource.deployment.environment.name'
);
