-- Each permission request with what it asked for, which is NULL unless content was loaded. The call's target
-- (the whole command, path or URL) goes before the title, which is the agent's own description. A target can
-- change during a call, so it is the last one before the answer.
CREATE OR REPLACE VIEW _acp_asked AS
WITH texts AS (
    SELECT p.turn_key, p.operation_id, p.permission_id, p.time_ns, p.is_span, c.text,
           c.field = 'acp.operation.target.value' AS is_target
    FROM _acp_turn_parts AS p
    JOIN raw_content AS c ON c.record = p.record AND c.signal = if(p.is_span, 'spans', 'logs')
    WHERE c.field IN ('acp.operation.target.value', 'acp.permission.title')
), named AS (
    SELECT r.turn_key, r.permission_id,
           arg_max(t.text, (t.is_target, (t.time_ns > r.closed_ns) IS NOT TRUE, NOT t.is_span, t.time_ns, t.text)) AS request
    FROM _acp_requests AS r
    JOIN texts AS t USING (turn_key, operation_id)
    WHERE t.is_target OR t.permission_id = r.permission_id
    GROUP BY ALL
)
SELECT p.*, named.request FROM _acp_permissions AS p LEFT JOIN named USING (turn_key, permission_id);
