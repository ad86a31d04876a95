-- acp-runtime's conversation is the session. Some records name only their turn, and the protocol's replies
-- and the command line's own logs name neither.
INSERT INTO _stated BY NAME
WITH own AS MATERIALIZED (
    SELECT 'spans' AS kind, rowid AS row_id, name AS event, other['acp.session.id'] AS session, other['acp.turn.id'] AS turn,
           trace, start_ns AS time_ns, source_id
    FROM raw_spans
    WHERE starts_with(name, 'acp.')
    UNION ALL
    SELECT 'logs', rowid, event_name, other['acp.session.id'], other['acp.turn.id'], trace,
           coalesce(time_ns, observed_ns), source_id
    FROM raw_logs
    WHERE starts_with(event_name, 'acp.')
), turns AS (
    SELECT turn, min(session) AS turn_session FROM own GROUP BY turn HAVING min(session) = max(session)
), sessions AS (
    SELECT source_id, session, min(time_ns) AS first_ns, max(time_ns) AS last_ns FROM own WHERE session IS NOT NULL GROUP BY ALL
), loose AS (
    -- An attempt to open a session that got no id is no part of another session.
    FROM own WHERE trace IS NULL AND session IS NULL AND turn IS NULL AND NOT starts_with(event, 'acp.session.')
), during_one AS (
    SELECT l.kind, l.row_id, min(s.session) AS only_session
    FROM loose AS l
    JOIN sessions AS s ON s.source_id = l.source_id AND l.time_ns BETWEEN s.first_ns AND s.last_ns
    GROUP BY ALL
    HAVING count(*) = 1
)
-- What is still loose goes with the last session of its file.
SELECT kind, row_id, 'acp' AS producer, session AS name, coalesce(session, turn_session, only_session) AS conversation,
       CASE WHEN session IS NOT NULL OR NOT starts_with(event, 'acp.session.')
            THEN _mark('acp file', concat(source_id, ' ', loaded_at)) END AS link
FROM own
JOIN raw_sources USING (source_id)
LEFT JOIN turns USING (turn)
LEFT JOIN during_one USING (kind, row_id);
