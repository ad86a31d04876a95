CREATE OR REPLACE TABLE _acp_requests AS
WITH requests AS (
    SELECT turn_key, permission_id, min(turn_id) AS turn_id, min(session_id) AS session_id,
           min(operation_id) AS operation_id, min(kind) AS kind, min(service) AS service, min(env) AS env, max(resource_id) AS resource_id,
           coalesce(min(outcome), 'unanswered') AS outcome, min(time_ns) AS first_ns,
           coalesce(min(time_ns) FILTER (is_span), min(time_ns) FILTER (outcome IS NULL)) AS asked_ns,
           coalesce(max(end_ns), min(time_ns) FILTER (outcome IS NOT NULL)) AS closed_ns
    FROM _acp_turn_parts
    WHERE is_permission
    GROUP BY turn_key, permission_id
)
-- An unanswered request holds its turn up until that ends.
SELECT r.*, coalesce(r.closed_ns, t.ended_ns) AS until_ns
FROM requests AS r LEFT JOIN _acp_turn_times AS t USING (turn_id);

-- Seconds of `waits` (structs of asked_ns and until_ns) that lie before `end_ns`. Overlaps count once.
CREATE OR REPLACE MACRO _acp_waited(waits, end_ns) AS list_reduce(
    list_transform(list_sort(coalesce(waits, [])), lambda w: [w.asked_ns::HUGEINT, least(w.until_ns, end_ns)]),
    lambda so_far, w: [so_far[1] + greatest(w[2] - greatest(w[1], so_far[2]), 0), greatest(so_far[2], w[2])],
    [0::HUGEINT, 0]
)[1] / 1e9;

CREATE OR REPLACE TABLE _acp_calls AS
WITH calls AS (
    SELECT turn_key, operation_id, min(turn_id) AS turn_id, min(session_id) AS session_id,
           min(service) AS service, min(env) AS env, max(resource_id) AS resource_id, min(time_ns) AS first_ns,
           arg_max(kind, (kind <> 'unknown', coalesce(end_ns, time_ns), kind)) FILTER (NOT is_permission) AS kind,
           CASE WHEN bool_or(outcome = 'denied') THEN 'denied'
                WHEN bool_or(outcome = 'permission_denied') THEN 'denied_by_mode'
                WHEN bool_or(phase = 'failed') THEN 'failed'
                WHEN bool_or(phase = 'completed') THEN 'completed'
                ELSE 'unfinished' END AS outcome,
           -- An update after the end opens a second span, and an unfinished span ends with its turn.
           min((end_ns, time_ns)) FILTER (name = 'acp.tool' AND outcome <> 'unfinished') AS span,
           coalesce(span[2], min(time_ns) FILTER (NOT is_span AND outcome IS NULL)) AS start_ns,
           coalesce(span[1], min(time_ns) FILTER (name IN ('acp.tool.completed', 'acp.tool.failed'))) AS ended_ns
    FROM _acp_turn_parts
    WHERE operation_id IS NOT NULL
    GROUP BY turn_key, operation_id
), waits AS (
    SELECT turn_key, operation_id, list({'asked_ns': asked_ns, 'until_ns': until_ns}) AS waits
    FROM _acp_requests
    WHERE asked_ns IS NOT NULL
    GROUP BY ALL
)
SELECT c.* EXCLUDE (span), _seconds(start_ns, ended_ns) AS duration_s,
       CASE WHEN duration_s IS NOT NULL THEN least(_acp_waited(waits, ended_ns), duration_s) END AS wait_s
FROM calls AS c LEFT JOIN waits USING (turn_key, operation_id);

CREATE OR REPLACE VIEW acp_tool_calls AS
SELECT session_id, turn_id, operation_id, _timestamp(first_ns) AS time, kind, outcome,
       duration_s, wait_s, duration_s - wait_s AS without_wait_s, service, env, resource_id
FROM _acp_calls;

COMMENT ON VIEW acp_tool_calls IS 'One tool call of an agent hosted by acp-runtime, however many logs and spans show it.';
COMMENT ON COLUMN acp_tool_calls.session_id IS 'The session; NULL where turn_id is.';
COMMENT ON COLUMN acp_tool_calls.turn_id IS 'Joins to acp_turns. NULL where only the call''s span was loaded, without its turn''s.';
COMMENT ON COLUMN acp_tool_calls.operation_id IS 'op-1, op-2 and so on; unique only within a turn.';
COMMENT ON COLUMN acp_tool_calls.time IS 'The call''s first record, UTC.';
COMMENT ON COLUMN acp_tool_calls.kind IS 'read_file, write_file, execute_command, network_request or unknown. The runtime records no tool name. NULL where only the permission request was loaded.';
COMMENT ON COLUMN acp_tool_calls.outcome IS 'The first that fits: denied (its request was), denied_by_mode (the runtime''s guess, with no request), failed, completed, unfinished.';
COMMENT ON COLUMN acp_tool_calls.duration_s IS 'Seconds to the call''s first end, the wait for permission included. NULL where no start or no end was recorded.';
COMMENT ON COLUMN acp_tool_calls.wait_s IS 'The part of duration_s spent waiting for permission.';
COMMENT ON COLUMN acp_tool_calls.without_wait_s IS 'duration_s less wait_s.';
COMMENT ON COLUMN acp_tool_calls.service IS 'The host''s service.name; NULL in the command line''s files.';
COMMENT ON COLUMN acp_tool_calls.env IS 'The host''s deployment environment.';
COMMENT ON COLUMN acp_tool_calls.resource_id IS 'Joins to resources.';
