CREATE OR REPLACE TABLE acp_turns AS
WITH waits AS (
    SELECT turn_id, list({'asked_ns': asked_ns, 'until_ns': until_ns}) AS waits
    FROM _acp_requests
    WHERE asked_ns IS NOT NULL
    GROUP BY ALL
), agents AS (
    SELECT session_id, min(agent_type) AS agent_type FROM _acp_records GROUP BY ALL
)
SELECT session_id, turn_id, _timestamp(time_ns) AS time, coalesce(t.agent_type, agents.agent_type) AS agent_type,
       outcome, error_type, stop_reason, _seconds(queued_ns, ended_ns) AS duration_s,
       CASE WHEN duration_s IS NOT NULL THEN least(_acp_waited(waits, ended_ns), duration_s) END AS wait_s,
       duration_s - wait_s AS without_wait_s, _seconds(queued_ns, started_ns) AS queue_s,
       own.input_tokens, own.output_tokens, own.thought_tokens, own.cached_read_tokens, own.cached_write_tokens,
       own.total_tokens, context_used_tokens, context_window_tokens,
       CASE WHEN cost_currency = 'USD' THEN own_cost::DOUBLE END AS cost_usd,
       CASE WHEN cost_currency = 'USD' THEN reported.cost::DOUBLE END AS reported_cost_usd, cost_reported_as,
       service, env, resource_id, own_cost::DOUBLE AS cost, cost_currency, cost_restarted, tokens_reported_as,
       unassigned_cost::DOUBLE AS unassigned_cost
FROM _acp_turn_times AS t
LEFT JOIN agents USING (session_id)
LEFT JOIN waits USING (turn_id)
LEFT JOIN _acp_usage AS reported USING (turn_id)
LEFT JOIN (SELECT turn_id, tokens_reported_as FROM _acp_tokens) USING (turn_id)
LEFT JOIN (SELECT turn_id, COLUMNS('_tokens$') FROM _acp_tokens WHERE is_own) AS own USING (turn_id)
LEFT JOIN _acp_costs USING (turn_id);

COMMENT ON TABLE acp_turns IS 'One prompt to an agent hosted by acp-runtime and the work on it, however many logs and spans show it.';
COMMENT ON COLUMN acp_turns.session_id IS 'Joins to acp_sessions. It stays the same when a session is loaded or resumed.';
COMMENT ON COLUMN acp_turns.turn_id IS 'The turn''s id.';
COMMENT ON COLUMN acp_turns.time IS 'When the turn was queued or, where that is not recorded, its first record. UTC.';
COMMENT ON COLUMN acp_turns.agent_type IS 'The agent that the runtime hosted.';
COMMENT ON COLUMN acp_turns.outcome IS 'completed, failed, cancelled, withdrawn (from the queue), coalesced (queued and never seen again; logs only) or unfinished (the log ends first).';
COMMENT ON COLUMN acp_turns.error_type IS 'Why it failed: PERMISSION_DENIED (one denial fails the turn), PROCESS_ERROR or TURN_TIMEOUT.';
COMMENT ON COLUMN acp_turns.stop_reason IS 'The agent''s own word, such as end_turn, refusal or max_tokens. Only protocol messages have it.';
COMMENT ON COLUMN acp_turns.duration_s IS 'Seconds from queueing to the end, waits included; NULL without either.';
COMMENT ON COLUMN acp_turns.wait_s IS 'The part of duration_s in which a permission request was open, answered in the end or not.';
COMMENT ON COLUMN acp_turns.without_wait_s IS 'duration_s less wait_s.';
COMMENT ON COLUMN acp_turns.queue_s IS 'The part of duration_s before the turn started; NULL without logs.';
COMMENT ON COLUMN acp_turns.input_tokens IS 'The turn''s own, so it can be added up. NULL, like the other token counts, where it reported none or they may hold other turns.';
COMMENT ON COLUMN acp_turns.output_tokens IS 'Tokens of the reply.';
COMMENT ON COLUMN acp_turns.thought_tokens IS 'Tokens of reasoning.';
COMMENT ON COLUMN acp_turns.cached_read_tokens IS 'Tokens read from the cache.';
COMMENT ON COLUMN acp_turns.cached_write_tokens IS 'Tokens written to the cache.';
COMMENT ON COLUMN acp_turns.total_tokens IS 'The agent''s total for the turn; see tokens_reported_as.';
COMMENT ON COLUMN acp_turns.context_used_tokens IS 'Size of the context at the turn''s last update. A gauge: never add it up.';
COMMENT ON COLUMN acp_turns.context_window_tokens IS 'The most that the context can hold.';
COMMENT ON COLUMN acp_turns.cost_usd IS 'The turn''s own dollars. NULL where it reported none, or they cannot be told from other turns'': see unassigned_cost.';
COMMENT ON COLUMN acp_turns.reported_cost_usd IS 'The figure as the agent sent it, normally the session''s running total: never add it up.';
COMMENT ON COLUMN acp_turns.cost_reported_as IS 'running_total, or per_turn where the agent is the runtime''s simulator or the figure often falls while the session stays open.';
COMMENT ON COLUMN acp_turns.cost IS 'As cost_usd, but in cost_currency. Add it up only within one currency.';
COMMENT ON COLUMN acp_turns.unassigned_cost IS 'In place of cost: a rise of the running total that may hold other turns too, as after a resume. Only the session''s cost includes it.';
COMMENT ON COLUMN acp_turns.cost_currency IS 'Such as USD or EUR. Only protocol messages have another than USD.';
COMMENT ON COLUMN acp_turns.cost_restarted IS 'The running total fell at this turn while the session stayed open, as after a compaction.';
COMMENT ON COLUMN acp_turns.tokens_reported_as IS 'per_turn; running_total, where the counts here are the rises of the agent''s; or unclear, where they are NULL because they may be totals.';
COMMENT ON COLUMN acp_turns.service IS 'The host''s service.name; NULL in the command line''s files.';
COMMENT ON COLUMN acp_turns.env IS 'The host''s deployment environment.';
COMMENT ON COLUMN acp_turns.resource_id IS 'Joins to resources.';
