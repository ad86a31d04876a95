-- DuckDB leaves out a branch for a variable that is false, but not for a subquery.
SET VARIABLE has_stderr_lines = EXISTS (FROM raw_stderr_lines);

-- Hooks outnumber checks two to one, so their ids, which do not compress, stay in the raw tables.
-- Only a hook with no conversation keeps its trace, for a later import to find it by.
CREATE OR REPLACE TABLE _hooks AS
WITH logged AS NOT MATERIALIZED (
    SELECT * FROM _appa_logs WHERE event = 'appa.hook.completed'
), exported AS NOT MATERIALIZED (
    SELECT trace, time_ns, root, hook_event, outcome, origin_id FROM logged
    UNION ALL
    SELECT trace, time_ns, root, hook_event, outcome, origin_id
    FROM _appa_span_events ANTI JOIN logged USING (trace, span)
    WHERE event = 'appa.hook.completed'
), sightings AS (
    SELECT row_id AS id, hash(root, hook_event, outcome) AS key, true AS is_own, time_ns
    FROM _stderr_lines
    WHERE event = 'appa.hook.completed'
    UNION ALL
    SELECT NULL, hash(root, hook_event, outcome), false, time_ns
    FROM exported
    WHERE getvariable('has_stderr_lines') AND _during_stderr(time_ns)
), served AS (
    SELECT e.*, m.machine FROM exported AS e LEFT JOIN _conversation_machines AS m ON m.conversation = e.root
    UNION ALL
    SELECT NULL, time_ns, root, hook_event, outcome, NULL, machine
    FROM _stderr_lines AS line ANTI JOIN _paired_in_time('sightings') AS pair ON pair.own_id = line.row_id
    WHERE event = 'appa.hook.completed'
)
SELECT CASE WHEN h.root IS NULL THEN h.trace END AS trace,
       h.time_ns, h.root AS conversation, h.hook_event AS event, h.outcome, p.policy_id, o.service, o.env, o.resource_id
FROM served AS h
LEFT JOIN _policy_periods AS p ON p.conversation = h.root AND h.time_ns >= p.from_ns AND h.time_ns < p.until_ns
LEFT JOIN _origins AS o ON o.origin_id = _origin_on(h.origin_id, h.machine);

DROP VIEW _stderr_lines;
DROP TABLE _conversation_machines;
DROP TABLE _root_machines;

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
