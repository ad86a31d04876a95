-- The runtime's own records have no resource, only a machine, and telemetry of the same conversations may have a
-- resource and no machine. So each machine is an origin, and so is each pair that
-- ../appa/25_own_records/60_machines.sql puts in this table.
CREATE TABLE IF NOT EXISTS _origins_on_machines (origin_id UBIGINT, machine VARCHAR);
CREATE OR REPLACE MACRO _origin_on(origin_id, machine) AS if(machine IS NULL, origin_id, hash(origin_id, machine));

-- Each resource and scope. A resource with more attributes has a greater id, so where several records show
-- one event, max(resource_id) is the one that says most.
CREATE OR REPLACE VIEW _origins AS
WITH origins AS (
    FROM raw_origins
    UNION ALL BY NAME
    SELECT o.* REPLACE (
        _origin_on(pair.origin_id, pair.machine) AS origin_id, coalesce(o.resource, MAP {}) AS resource,
        coalesce(o.machine, pair.machine) AS machine
    )
    FROM (FROM _origins_on_machines UNION SELECT NULL::UBIGINT, machine FROM raw_sources WHERE machine IS NOT NULL) AS pair
    LEFT JOIN raw_origins AS o ON o.origin_id = pair.origin_id
), named AS (
    SELECT * EXCLUDE (machine), coalesce(nullif(resource['host.name'], ''), nullif(resource['host.id'], '')) AS host,
           CASE WHEN host IS NULL THEN machine END AS added_machine,
           cardinality(resource)::BIGINT + (added_machine IS NOT NULL)::BIGINT AS known
    FROM origins
)
SELECT * EXCLUDE (host, added_machine, known), resource['service.name'] AS service,
       coalesce(resource['deployment.environment.name'], resource['deployment.environment']) AS env,
       coalesce(host, added_machine) AS machine,
       CASE WHEN known > 0 THEN least(known, 127) << 56 END
           + (md5_number_lower(concat(list_sort(map_entries(resource))::VARCHAR, added_machine)) >> 8)::BIGINT AS resource_id
FROM named;

CREATE OR REPLACE VIEW resources AS
SELECT DISTINCT ON (resource_id) resource_id, service, env, resource['service.version'] AS version,
       map_from_entries(list_sort(map_entries(resource))) AS attributes, machine
FROM _origins
WHERE resource_id IS NOT NULL;

COMMENT ON VIEW resources IS 'What a process says about itself in all its records, and the machine on which it ran.';
COMMENT ON COLUMN resources.resource_id IS 'A hash of the attributes and the machine. Records with neither have none.';
COMMENT ON COLUMN resources.service IS 'service.name.';
COMMENT ON COLUMN resources.env IS 'deployment.environment.name, or the older deployment.environment.';
COMMENT ON COLUMN resources.version IS 'service.version.';
COMMENT ON COLUMN resources.attributes IS 'All the attributes, as text.';
COMMENT ON COLUMN resources.machine IS 'host.name or host.id, else the machine that ingest was told or found.';

-- Each resource's values under the names that --by and --where take.
CREATE OR REPLACE VIEW _resources AS
SELECT resource_id, map_concat(
           MAP {'service': service, 'env': env, 'version': version, 'machine': machine},
           map_from_entries(list_transform(map_entries(attributes), lambda a: ('resource.' || a.key, a.value)))
       ) AS named
FROM resources;
