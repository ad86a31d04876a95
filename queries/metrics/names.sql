-- The name of every instrument in the store.
SELECT DISTINCT name FROM raw_metric_points ORDER BY name;
