-- What a whole top-level run can be chosen by, as a side of a comparison. A run can have several models.
CREATE OR REPLACE VIEW _awp_traits AS
WITH models AS (
    SELECT run_id, 'manager_model' AS trait, data ->> 'manager_model' AS value FROM _awp_records WHERE kind IN ('manifest', 'event.run')
    UNION
    SELECT run_id, 'worker_model', data ->> 'worker_model' FROM _awp_records WHERE kind IN ('manifest', 'event.run')
    UNION
    SELECT run_id, if(contains(lower(role), 'manager'), 'manager_model', 'worker_model'), model FROM awp_llm_calls
)
SELECT run_id AS conversation, 'workflow' AS trait, workflow AS value FROM _awp_top_runs
UNION ALL
SELECT root_run_id, unnest([trait, 'model']), value FROM models JOIN _awp_lineage USING (run_id);
