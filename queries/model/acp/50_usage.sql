-- What the agent reported for each turn: from the turn's span or, without one, from protocol messages.
--
-- A message names no turn. The reader of the command line's files adds one from the order of their lines.
-- For other formats it is worked out here from ids and times, never from the order of import.
CREATE OR REPLACE TABLE _acp_usage AS
WITH messages AS (
    SELECT *, concat(trace, ':', context, ':', agent_type, ':', request_id) AS exchange
    FROM _acp_records
    WHERE name = 'acp.protocol.message'
), running AS (
    -- A session runs one turn at a time; one that was never seen to end gives way to the next.
    SELECT turn_id, session_id, started_ns,
           coalesce(ended_ns, lead(started_ns) OVER in_order - 1, 18446744073709551615)::UBIGINT AS ended_ns
    FROM _acp_turn_times
    WHERE started_ns IS NOT NULL
    WINDOW in_order AS (PARTITION BY session_id ORDER BY started_ns, turn_id)
    QUALIFY count(*) OVER (PARTITION BY session_id, started_ns) = 1  -- else time cannot tell the turns apart
), prompts AS (
    SELECT m.exchange, t.ended_ns, min(t.turn_id) AS turn_id, min(m.time_ns) AS time_ns
    FROM messages AS m ASOF JOIN running AS t ON m.session_id = t.session_id AND m.time_ns >= t.started_ns
    WHERE m.method = 'session/prompt'
    GROUP BY ALL
    HAVING count(DISTINCT t.turn_id) = 1
), replies AS (
    -- A reply has its prompt's request id, and ends the turn. Without a tracer, sessions that run side by side
    -- share request ids, and two replies that fit one turn go to none.
    SELECT m.* REPLACE (p.turn_id AS turn_id)
    FROM messages AS m ASOF JOIN prompts AS p ON m.exchange = p.exchange AND m.time_ns <= p.ended_ns
    WHERE m.turn_id IS NULL AND m.method IS NULL AND m.time_ns >= p.time_ns
    QUALIFY count(DISTINCT (m.total_tokens, m.stop_reason)) OVER (PARTITION BY p.turn_id) = 1
), updates AS (
    -- An update in the very millisecond in which a turn starts is still about the turn before.
    SELECT m.* REPLACE (t.turn_id AS turn_id)
    FROM messages AS m ASOF JOIN running AS t ON m.session_id = t.session_id AND m.time_ns > t.started_ns
    WHERE m.turn_id IS NULL AND m.method = 'session/update' AND m.time_ns <= t.ended_ns
), all_reports AS (
    FROM _acp_records WHERE name IN ('acp.turn', 'acp.protocol.message') AND turn_id IS NOT NULL
    UNION ALL BY NAME FROM replies
    UNION ALL BY NAME FROM updates
), model_calls AS (
    -- Some agents report each call of the model. Those that they repeat when a session is loaded lie in no turn.
    SELECT turn_id, false AS is_span, 0::UBIGINT AS time_ns, sum(COLUMNS('_tokens$'))::BIGINT
    FROM all_reports AS r JOIN running AS t USING (turn_id)
    WHERE is_per_model_call AND r.time_ns BETWEEN t.started_ns AND t.ended_ns
    GROUP BY turn_id
), reports AS (
    FROM all_reports WHERE NOT is_per_model_call
    UNION ALL BY NAME FROM model_calls  -- at time 0, so that a figure for the whole turn goes first
)
SELECT turn_id, min(stop_reason) AS stop_reason,
       arg_max(COLUMNS('_tokens$|^cost(_currency)?$'), (is_span, r.time_ns, cost, cost_currency, context_used_tokens))
           -- The runtime copies to the span only dollars, and only the tokens in a reply's `usage`.
           FILTER (is_span = has_span OR cost_currency <> 'USD' OR total_tokens IS NOT NULL)
FROM reports AS r JOIN _acp_turn_times USING (turn_id)
GROUP BY turn_id;
