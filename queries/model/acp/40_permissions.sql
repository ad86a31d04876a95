-- A host can refuse on a timer when nobody answers, and the records do not say so. Its refusals come a whole
-- number of seconds after the request, give or take 1% (at most half a second), where people's answers scatter.
-- A timer is assumed where 3 refusals have such a wait, and they are most of the answers within 20% of it.
CREATE OR REPLACE VIEW _acp_permissions AS
WITH asked AS MATERIALIZED (
    SELECT turn_key, r.session_id, r.turn_id, r.permission_id, operation_id, _timestamp(r.first_ns) AS time,
           r.kind, c.kind AS tool_kind, r.outcome,
           CASE WHEN r.outcome <> 'unanswered' THEN _seconds(r.asked_ns, r.closed_ns) END AS wait_s, r.service, r.env, r.resource_id,
           CASE WHEN r.outcome = 'denied' THEN round(_seconds(r.asked_ns, r.closed_ns)) END AS timer_s
    FROM _acp_requests AS r LEFT JOIN _acp_calls AS c USING (turn_key, operation_id)
), punctual AS (
    SELECT *, timer_s >= 10 AND abs(wait_s - timer_s) <= timer_s / 100 AS is_punctual FROM asked
), timers AS (
    SELECT timer_s
    FROM (SELECT timer_s, count(*) AS refusals FROM punctual WHERE is_punctual GROUP BY timer_s) AS t
    WHERE refusals >= 3
      AND 2 * refusals > (SELECT count(*) FROM asked WHERE wait_s BETWEEN 0.8 * t.timer_s AND 1.2 * t.timer_s)
)
SELECT * EXCLUDE (timer_s, is_punctual), (is_punctual AND timer_s IN (FROM timers)) IS TRUE AS timed_out FROM punctual;

CREATE OR REPLACE VIEW acp_permissions AS SELECT * EXCLUDE (turn_key) FROM _acp_permissions;

COMMENT ON VIEW acp_permissions IS 'One permission request in an acp-runtime session, however many logs and spans show it.';
COMMENT ON COLUMN acp_permissions.session_id IS 'The session; NULL where turn_id is.';
COMMENT ON COLUMN acp_permissions.turn_id IS 'Joins to acp_turns. NULL where only the request''s span was loaded, without its turn''s.';
COMMENT ON COLUMN acp_permissions.permission_id IS 'perm-1, perm-2 and so on; unique only within a turn.';
COMMENT ON COLUMN acp_permissions.operation_id IS 'With turn_id, joins to acp_tool_calls.';
COMMENT ON COLUMN acp_permissions.time IS 'The request''s first record, UTC.';
COMMENT ON COLUMN acp_permissions.kind IS 'filesystem (reads and writes alike), terminal, network or unknown.';
COMMENT ON COLUMN acp_permissions.tool_kind IS 'Kind of the tool call that asked.';
COMMENT ON COLUMN acp_permissions.outcome IS 'allowed, denied, or unanswered where the turn or the log ended first.';
COMMENT ON COLUMN acp_permissions.wait_s IS 'Seconds from the request to its answer; NULL without either.';
COMMENT ON COLUMN acp_permissions.timed_out IS 'Probably refused by the host''s timer, not by a person: many refusals have exactly this wait.';
COMMENT ON COLUMN acp_permissions.service IS 'The host''s service.name; NULL in the command line''s files.';
COMMENT ON COLUMN acp_permissions.env IS 'The host''s deployment environment.';
COMMENT ON COLUMN acp_permissions.resource_id IS 'Joins to resources.';
