-- This producer's rows of `decisions`: each call once. One that ran was allowed, even if it then failed.
CREATE OR REPLACE VIEW _claude_code_decisions AS
SELECT time, epoch_us(time)::UBIGINT * 1000 AS time_ns, conversation, coalesce(subagent, conversation) AS trajectory,
       tool, call_id, position AS depth,
       CASE WHEN ran THEN 'allowed' WHEN outcome = 'refused' THEN 'denied' WHEN NOT ran THEN 'error' END AS outcome,
       CASE c.outcome WHEN 'succeeded' THEN NULL WHEN 'refused' THEN 'refused by a ' || refused_by
                      WHEN 'stopped' THEN 'probably stopped by a hook' ELSE c.outcome END AS error_type,
       service, env, resource_id
FROM claude_code_calls AS c
WHERE copied_from IS NULL AND NOT checked;

-- Its other events for `timeline`.
CREATE OR REPLACE VIEW _claude_code_timeline AS
SELECT DISTINCT session AS conversation, _timestamp(answer_ns) AS time, answered_after AS position,
       coalesce(parent, session) AS trajectory, 'subagent answer' AS event, agent AS name, NULL::VARCHAR AS detail
FROM _transcript_calls JOIN _subagent_calls USING (session, position)
WHERE answer_ns IS NOT NULL AND made_in = session
UNION ALL
SELECT session, _timestamp(max(time_ns)), max(position), session, 'copied history', made_in, 'calls: ' || count(*)
FROM _transcript_calls
WHERE made_in <> session
GROUP BY session, made_in;
