-- This producer's rows of `decisions`: its permission requests. The runtime records no tool name, so the kind
-- of the call stands in for it.
CREATE OR REPLACE VIEW _acp_decisions AS
SELECT time, epoch_us(time)::UBIGINT * 1000 AS time_ns, session_id AS conversation,
       session_id AS trajectory, tool_kind AS tool, outcome, wait_s AS duration_s,
       CASE WHEN session_id IS NOT NULL THEN row_number() OVER (
           PARTITION BY session_id ORDER BY time, turn_id, length(permission_id), permission_id
       ) END AS depth, service, env, resource_id
FROM acp_permissions;
