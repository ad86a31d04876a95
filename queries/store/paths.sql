SELECT DISTINCT path FROM raw_sources;
