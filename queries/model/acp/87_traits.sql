-- What a whole session can be chosen by, as a side of a comparison.
CREATE OR REPLACE VIEW _acp_traits AS
SELECT session_id AS conversation, 'agent' AS trait, agent_type AS value FROM acp_turns;
