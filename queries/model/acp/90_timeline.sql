-- This producer's events for `timeline`, other than its decisions. `position` orders equal times.
CREATE OR REPLACE VIEW _acp_timeline AS
SELECT session_id AS conversation, time, -3::BIGINT AS position, session_id AS trajectory, 'session' AS event,
       action AS name, outcome, duration_s, cause AS detail
FROM acp_opens
UNION ALL
SELECT session_id, time, -2, session_id, 'turn', turn_id, outcome, duration_s,
       nullif(concat_ws(', ', error_type, nullif(stop_reason, 'end_turn'), total_tokens || ' tokens'), '')
FROM acp_turns
UNION ALL
SELECT session_id, time, -1, session_id, 'tool_call', kind, outcome, duration_s, operation_id
FROM acp_tool_calls;
