-- The names of the resource attributes in the store, as --by and --where take them.
SELECT DISTINCT 'resource.' || unnest(map_keys(attributes)) AS name FROM resources ORDER BY name;
