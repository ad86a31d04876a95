-- The attributes of each resource that can set some checks apart.
SELECT resource_id, name, value FROM _cohort_values;
