-- Top-level runs are traffic even where they made no decision.
CREATE OR REPLACE VIEW _awp_work AS
SELECT start_time AS time, run_id AS conversation, resource_id FROM _awp_top_runs;
