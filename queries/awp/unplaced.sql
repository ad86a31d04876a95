-- How many records belong to no known run.
SELECT count(*) FROM _awp_records WHERE run_id IS NULL;
