-- Each limit of each top-level run that has ended, under its name in the workflow's file. The DAG engine names
-- only the limit that stopped a run, and not its value.
CREATE OR REPLACE VIEW _awp_limits AS
WITH settings(resource, setting) AS (VALUES
    ('tokens', 'max_total_tokens'), ('loops', 'max_loops'), ('workers', 'max_total_workers'),
    ('tool_calls', 'max_tool_calls'), ('wall_time_s', 'max_wall_time')
), stops AS (
    SELECT DISTINCT workflow, reason AS setting FROM _awp_top_runs WHERE status = 'budget_exceeded' AND reason IS NOT NULL
)
SELECT run_id, workflow, start_time, setting, allowed, used, used >= allowed AS is_hit
FROM awp_budgets JOIN settings USING (resource) JOIN _awp_top_runs USING (run_id)
WHERE is_final AND worker IS NULL AND allowed > 0
UNION ALL
SELECT run_id, workflow, start_time, setting, NULL, NULL, (status = 'budget_exceeded' AND reason = setting) IS TRUE
FROM _awp_top_runs JOIN stops USING (workflow)
WHERE engine = 'dag' AND has_ended;
