CREATE OR REPLACE TABLE acp_opens AS
WITH attempts AS (
    SELECT *, split_part(name, '.', 3) AS action
    FROM _acp_records
    WHERE regexp_full_match(name, 'acp\.session\.(start|load|resume|fork)(\.failed)?')
)
SELECT min(session_id) AS session_id, _timestamp(min(time_ns)) AS time, min(agent_type) AS agent_type, action,
       if(bool_or(failed), 'failed', 'opened') AS outcome,
       coalesce(min(error_type) FILTER (NOT is_span), min(error_type)) AS cause,
       coalesce(bool_or(reused), false) AS reused,
       max(_seconds(time_ns, end_ns)) AS duration_s, min(service) AS service, min(env) AS env, max(resource_id) AS resource_id
FROM attempts
-- The command line opens one session per process, so equal records from its files are copies that were joined.
GROUP BY action, trace, context,
         CASE WHEN context IS NULL THEN if(format = 'acp-jsonl', split_part(identity, ':', 1), identity) END;

COMMENT ON TABLE acp_opens IS 'One attempt to start, load, resume or fork an acp-runtime session.';
COMMENT ON COLUMN acp_opens.session_id IS 'NULL where a start failed. A failed load may name a session that does not exist.';
COMMENT ON COLUMN acp_opens.time IS 'When the attempt began or, without its span, ended. UTC.';
COMMENT ON COLUMN acp_opens.agent_type IS 'The agent that the runtime hosted.';
COMMENT ON COLUMN acp_opens.action IS 'start, load, resume or fork.';
COMMENT ON COLUMN acp_opens.outcome IS 'opened or failed.';
COMMENT ON COLUMN acp_opens.cause IS 'Error code of a failure, such as ENOENT or -32002. Spans alone give only a general one, such as LOAD_ERROR.';
COMMENT ON COLUMN acp_opens.reused IS 'Whether the session was open already.';
COMMENT ON COLUMN acp_opens.duration_s IS 'Seconds that opening took; NULL without its span.';
COMMENT ON COLUMN acp_opens.service IS 'The host''s service.name; NULL in the command line''s files.';
COMMENT ON COLUMN acp_opens.env IS 'The host''s deployment environment.';
COMMENT ON COLUMN acp_opens.resource_id IS 'Joins to resources.';
