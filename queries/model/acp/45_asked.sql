-- The command, path or URL in each permission request's raw input, where protocol messages carry it.
--
-- A message does not name the runtime's request. The runtime logs a request just after the message that asks
-- for it, so the messages of a turn are paired with its requests in order, if there are equally many.
CREATE OR REPLACE VIEW _acp_inputs_in_messages AS
WITH messages AS MATERIALIZED (
    SELECT other['acp.session.id'] AS session_id, other['acp.tool.tool_call_id'] AS call_id,
           other['acp.protocol.method'] = 'session/request_permission' AS asks,
           try_cast(other['acp.protocol.id'] AS BIGINT) AS request_id, coalesce(time_ns, observed_ns) AS time_ns, c.text
    FROM raw_logs AS l
    LEFT JOIN raw_content AS c
           ON c.record = concat(_trace_hex(trace), ':', _span_hex(span), ':', l.identity) AND c.field = 'acp.tool.asked_for'
    WHERE event_name = 'acp.protocol.message' AND (asks OR c.text IS NOT NULL)
), asking AS (
    SELECT m.*, r.turn_key, count(*) OVER (PARTITION BY r.turn_key) AS in_turn,
           row_number() OVER (PARTITION BY r.turn_key ORDER BY m.time_ns, m.request_id) AS place
    FROM messages AS m ASOF JOIN _acp_requests AS r ON m.session_id = r.session_id AND m.time_ns <= r.first_ns
    WHERE m.asks
), requests AS (
    SELECT turn_key, permission_id, count(*) OVER (PARTITION BY turn_key) AS in_turn,
           row_number() OVER (PARTITION BY turn_key ORDER BY length(permission_id), permission_id) AS place
    FROM _acp_requests
)
-- Some agents send the input only in an update of the same call, before or after they ask.
SELECT turn_key, permission_id,
       coalesce(min(a.text), arg_min(u.text, (abs(u.time_ns::HUGEINT - a.time_ns), u.text))) AS text
FROM requests
JOIN asking AS a USING (turn_key, place, in_turn)
LEFT JOIN messages AS u ON u.session_id = a.session_id AND u.call_id = a.call_id AND NOT u.asks
GROUP BY ALL;

-- Whether a title says what was asked, as `git push` and `Edit src/a.py` do. Many agents give every request
-- the same title, such as `bash` or `Permission request`.
CREATE OR REPLACE MACRO _acp_is_specific(title) AS
    regexp_matches(title, '\S .*([/=`]|\w\.\w)|\S --?\w|^`.+`$')
    OR (regexp_matches(title, '^[a-z][\w./:-]* \S') AND NOT regexp_matches(title, 'command|permission|request|shell|terminal|tool'));

-- Each permission request with what it asked for. That is NULL if content was not loaded, or does not say.
CREATE OR REPLACE VIEW _acp_asked AS
WITH texts AS (
    SELECT p.turn_key, p.operation_id, p.permission_id, p.time_ns, p.is_span, p.target_type, c.field, c.text
    FROM _acp_turn_parts AS p
    JOIN raw_content AS c ON c.record = p.record AND c.signal = if(p.is_span, 'spans', 'logs')
    WHERE c.field IN ('acp.operation.target.value', 'acp.tool.asked_for', 'acp.permission.title')
), of_records AS (
    -- A target can change during a call, so the last one before the answer counts.
    SELECT r.turn_key, r.permission_id,
           arg_max({'text': t.text, 'type': t.target_type}, ((t.time_ns > r.closed_ns) IS NOT TRUE, NOT t.is_span, t.time_ns, t.text))
               FILTER (field = 'acp.operation.target.value') AS target,
           min(t.text) FILTER (field = 'acp.tool.asked_for') AS input_in_span,
           min(t.text) FILTER (field = 'acp.permission.title' AND t.permission_id = r.permission_id) AS title
    FROM _acp_requests AS r JOIN texts AS t USING (turn_key, operation_id)
    GROUP BY ALL
), found AS (
    SELECT p.*, r.target, r.title, coalesce(m.text, r.input_in_span) AS raw_input
    FROM _acp_permissions AS p
    LEFT JOIN of_records AS r USING (turn_key, permission_id)
    LEFT JOIN _acp_inputs_in_messages AS m USING (turn_key, permission_id)
)
SELECT * EXCLUDE (target, title, raw_input), coalesce(title, target.text, raw_input) IS NOT NULL AS has_content,
       coalesce(
           -- A command's target may be only its program or its folder.
           if(tool_kind = 'execute_command',
              coalesce(raw_input, CASE WHEN target.type IS DISTINCT FROM 'path' THEN target.text END),
              coalesce(target.text, raw_input)),
           CASE WHEN _acp_is_specific(title) THEN title END
       ) AS request
FROM found;
