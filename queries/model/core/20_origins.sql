-- Each resource and scope. A resource with more attributes has a greater id, so where several records show
-- one event, max(resource_id) is the one that says most.
CREATE OR REPLACE VIEW _origins AS
SELECT *, resource['service.name'] AS service,
       coalesce(resource['deployment.environment.name'], resource['deployment.environment']) AS env,
       CASE WHEN cardinality(resource) > 0 THEN least(cardinality(resource)::BIGINT, 127) << 56 END
           + (md5_number_lower(list_sort(map_entries(resource))::VARCHAR) >> 8)::BIGINT AS resource_id
FROM raw_origins;

CREATE OR REPLACE VIEW resources AS
SELECT DISTINCT ON (resource_id) resource_id, service, env, resource['service.version'] AS version,
       map_from_entries(list_sort(map_entries(resource))) AS attributes
FROM _origins
WHERE resource_id IS NOT NULL;

COMMENT ON VIEW resources IS 'One set of resource attributes: what a process says about itself in all its records.';
COMMENT ON COLUMN resources.resource_id IS 'A hash of the attributes. Records without resource attributes have none.';
COMMENT ON COLUMN resources.service IS 'service.name.';
COMMENT ON COLUMN resources.env IS 'deployment.environment.name, or the older deployment.environment.';
COMMENT ON COLUMN resources.version IS 'service.version.';
COMMENT ON COLUMN resources.attributes IS 'All the attributes, as text.';

-- Each resource's values under the names that --by and --where take.
CREATE OR REPLACE VIEW _resources AS
SELECT resource_id, map_concat(
           MAP {'service': service, 'env': env, 'version': version},
           map_from_entries(list_transform(map_entries(attributes), lambda a: ('resource.' || a.key, a.value)))
       ) AS named
FROM resources;
