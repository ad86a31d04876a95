SELECT EXISTS (FROM raw_metric_points WHERE source_id >= $first_source);
