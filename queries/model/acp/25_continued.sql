-- The sessions that were first seen being loaded, resumed or forked. Their running cost may hold turns that were
-- never loaded.
CREATE OR REPLACE VIEW _acp_continued AS
SELECT session_id FROM acp_opens WHERE outcome = 'opened' GROUP BY session_id HAVING NOT bool_or(action = 'start');
