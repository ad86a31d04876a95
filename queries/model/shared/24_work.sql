-- ACP's turns and AWP's top-level runs. They are traffic even where they made no decision.
CREATE OR REPLACE VIEW _work AS
SELECT 'acp' AS producer, time, session_id AS conversation, resource_id FROM acp_turns
UNION ALL
SELECT 'awp', start_time, run_id, resource_id FROM _awp_top_runs;
