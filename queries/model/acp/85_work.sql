-- Turns are traffic even where they made no decision.
CREATE OR REPLACE VIEW _acp_work AS
SELECT time, session_id AS conversation, resource_id FROM acp_turns;
