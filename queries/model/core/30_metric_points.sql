CREATE OR REPLACE VIEW metric_points AS
SELECT _timestamp(p.start_ns) AS start_time, _timestamp(p.time_ns) AS time,
       p.* EXCLUDE (origin_id, identity, fidelity, source_id),
       o.resource, o.service, o.env, o.scope_name, o.scope_version, o.format, f.path AS file, o.resource_id
FROM raw_metric_points AS p
JOIN _origins AS o USING (origin_id)
JOIN raw_sources AS f USING (source_id);

COMMENT ON VIEW metric_points IS 'One metric data point as exported. Cumulative points repeat a running total: never add them up.';
COMMENT ON COLUMN metric_points.start_time IS 'Start of the period that the point covers, UTC; NULL where unknown.';
COMMENT ON COLUMN metric_points.time IS 'End of that period, UTC.';
COMMENT ON COLUMN metric_points.stream IS 'Hash of resource, scope, name, unit, type and attributes.';
COMMENT ON COLUMN metric_points.name IS 'The instrument''s name.';
COMMENT ON COLUMN metric_points.type IS 'gauge, sum, histogram, exponential_histogram or summary.';
COMMENT ON COLUMN metric_points.unit IS 'The instrument''s unit.';
COMMENT ON COLUMN metric_points.temporality IS 'delta or cumulative; NULL where unknown.';
COMMENT ON COLUMN metric_points.monotonic IS 'Whether a sum only rises.';
COMMENT ON COLUMN metric_points.start_ns IS 'start_time in epoch nanoseconds.';
COMMENT ON COLUMN metric_points.time_ns IS 'time in epoch nanoseconds.';
COMMENT ON COLUMN metric_points.flags IS 'Bit 0 set means that the point has no value.';
COMMENT ON COLUMN metric_points.value IS 'Value of a gauge or sum.';
COMMENT ON COLUMN metric_points.count IS 'Number of observations in a histogram or summary.';
COMMENT ON COLUMN metric_points.sum IS 'Sum of those observations.';
COMMENT ON COLUMN metric_points.min IS 'Smallest observation, if recorded.';
COMMENT ON COLUMN metric_points.max IS 'Largest observation, if recorded.';
COMMENT ON COLUMN metric_points.bounds IS 'Inclusive upper bounds of a histogram''s buckets, without the open last one.';
COMMENT ON COLUMN metric_points.bucket_counts IS 'Observations per bucket, not running totals.';
COMMENT ON COLUMN metric_points.scale IS 'Scale of an exponential histogram.';
COMMENT ON COLUMN metric_points.zero_count IS 'Observations in its zero bucket.';
COMMENT ON COLUMN metric_points.zero_threshold IS 'Half the width of that bucket.';
COMMENT ON COLUMN metric_points.positive_offset IS 'Index of its first positive bucket.';
COMMENT ON COLUMN metric_points.positive_counts IS 'Observations per positive bucket.';
COMMENT ON COLUMN metric_points.negative_offset IS 'Index of its first negative bucket.';
COMMENT ON COLUMN metric_points.negative_counts IS 'Observations per negative bucket.';
COMMENT ON COLUMN metric_points.quantiles IS 'Quantiles that a summary reports.';
COMMENT ON COLUMN metric_points.quantile_values IS 'Their values.';
COMMENT ON COLUMN metric_points.attributes IS 'Attributes, as text; arrays and maps as JSON.';
COMMENT ON COLUMN metric_points.resource IS 'Resource attributes, as text.';
COMMENT ON COLUMN metric_points.service IS 'The resource''s service.name.';
COMMENT ON COLUMN metric_points.env IS 'The resource''s deployment environment.';
COMMENT ON COLUMN metric_points.scope_name IS 'Name of the instrumentation scope.';
COMMENT ON COLUMN metric_points.scope_version IS 'Version of the instrumentation scope.';
COMMENT ON COLUMN metric_points.format IS 'Format of the copy that was kept.';
COMMENT ON COLUMN metric_points.file IS 'File that the kept copy came from.';
COMMENT ON COLUMN metric_points.resource_id IS 'Joins to resources.';
