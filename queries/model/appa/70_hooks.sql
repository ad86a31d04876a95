-- Hooks outnumber checks two to one, so their ids, which do not compress, stay in the raw tables.
-- Only a hook with no conversation keeps its trace, for a later import to find it by.
CREATE OR REPLACE TABLE _hooks AS
WITH served AS (
    SELECT e.*, m.machine FROM _exported_hooks AS e LEFT JOIN _conversation_machines AS m ON m.conversation = e.root
    UNION ALL BY NAME
    FROM _stderr_hooks
)
SELECT CASE WHEN h.root IS NULL THEN h.trace END AS trace,
       h.time_ns, h.root AS conversation, h.hook_event AS event, h.outcome, p.policy_id, o.service, o.env, o.resource_id
FROM served AS h
LEFT JOIN _policy_periods AS p ON p.conversation = h.root AND h.time_ns >= p.from_ns AND h.time_ns < p.until_ns
LEFT JOIN _origins AS o ON o.origin_id = _origin_on(h.origin_id, h.machine);

DROP TABLE _stderr_hooks;
DROP TABLE _conversation_machines;

CREATE OR REPLACE VIEW hooks AS
SELECT _timestamp(time_ns) AS time, * EXCLUDE (trace) FROM _hooks;

COMMENT ON VIEW hooks IS 'One hook that the runtime served. A hook is no check: it can hold none, or several.';
COMMENT ON COLUMN hooks.time IS 'When it ended, UTC.';
COMMENT ON COLUMN hooks.time_ns IS 'The column time in epoch nanoseconds.';
COMMENT ON COLUMN hooks.conversation IS 'The root trajectory, if known.';
COMMENT ON COLUMN hooks.event IS 'session_start, prompt, tool_call, tool_result and so on.';
COMMENT ON COLUMN hooks.outcome IS 'allowed, denied, acked, refused, blocked (a result was withheld) and so on.';
COMMENT ON COLUMN hooks.policy_id IS 'Policy in force in the conversation at that time.';
COMMENT ON COLUMN hooks.service IS 'The resource''s service.name.';
COMMENT ON COLUMN hooks.env IS 'The resource''s deployment environment.';
COMMENT ON COLUMN hooks.resource_id IS 'Joins to resources.';
