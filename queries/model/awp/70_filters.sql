-- The runs that pass the user's filters, by their start. `run` is an id, and takes in the sub-runs.
CREATE OR REPLACE MACRO _awp_chosen(scope, run, named) AS TABLE
FROM awp_runs
WHERE _selected(scope, start_time, resource_id, NULL, NULL)
  AND (named IS NULL OR workflow = named::VARCHAR)
  AND (run IS NULL OR run_id IN (SELECT run_id FROM _awp_lineage WHERE list_contains(path, run::VARCHAR)));

-- The rows of those runs in one of the awp_ tables. Without filters, also the rows that have no run.
CREATE OR REPLACE MACRO _awp_rows_of(source, scope, run, named) AS TABLE
FROM query_table(source)
WHERE run_id IN (SELECT run_id FROM _awp_chosen(scope, run, named))
   OR (run IS NULL AND named IS NULL AND _selected(scope, NULL, NULL, NULL, NULL));
