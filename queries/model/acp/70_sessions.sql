-- Successful opens, turns, tool calls and permission requests as one stream, for figures that span them.
-- A cost or tokens that belong to no one turn are an item of their own, with no time if they are from before a resume.
CREATE OR REPLACE VIEW _acp_activity AS
WITH items AS (
    SELECT 'open' AS item, session_id, time, agent_type, service, env, resource_id FROM acp_opens WHERE outcome = 'opened'
    UNION ALL BY NAME SELECT 'turn' AS item, * FROM acp_turns
    UNION ALL BY NAME
    SELECT 'unassigned' AS item, session_id, CASE WHEN NOT is_undated THEN time END AS time, agent_type, service, env,
           resource_id, t.unassigned_cost AS cost, cost_currency, CASE WHEN cost_currency = 'USD' THEN t.unassigned_cost END AS cost_usd
    FROM acp_turns AS t JOIN _acp_costs USING (turn_id)
    WHERE t.unassigned_cost IS NOT NULL
    UNION ALL BY NAME
    SELECT 'unassigned' AS item, CASE WHEN NOT is_undated THEN time END AS time, * EXCLUDE (turn_id, time, is_own, is_undated)
    FROM (SELECT turn_id, session_id, time, agent_type, service, env, resource_id FROM acp_turns) JOIN _acp_tokens USING (turn_id)
    WHERE NOT is_own
    UNION ALL BY NAME SELECT 'tool_call' AS item, * FROM acp_tool_calls
    UNION ALL BY NAME SELECT 'permission' AS item, * FROM acp_permissions
)
SELECT * REPLACE (min(agent_type) OVER (PARTITION BY session_id) AS agent_type) FROM items;

-- The figures of some rows of `_acp_activity`, for each value of their added column `key`.
CREATE OR REPLACE MACRO _acp_figures(activity) AS TABLE
SELECT key, min(agent_type) AS agent_type, min(time) AS first_time, max(time) AS last_time,
       count(DISTINCT session_id) AS sessions,
       count(*) FILTER (item = 'turn') AS turns,
       count(*) FILTER (item = 'turn' AND outcome = 'completed') AS turns_completed,
       count(*) FILTER (item = 'turn' AND outcome = 'failed') AS turns_failed,
       count(*) FILTER (error_type = 'PERMISSION_DENIED') AS turns_failed_by_denial,
       count(*) FILTER (item = 'turn' AND outcome = 'cancelled') AS turns_cancelled,
       count(*) FILTER (item = 'tool_call') AS tool_calls,
       count(*) FILTER (item = 'tool_call' AND outcome = 'failed') AS tool_calls_failed,
       count(*) FILTER (outcome = 'denied_by_mode') AS denied_by_mode,
       count(*) FILTER (item = 'permission') AS permission_requests,
       count(*) FILTER (outcome = 'allowed') AS allowed,
       count(*) FILTER (item = 'permission' AND outcome = 'denied') AS denied,
       count(*) FILTER (outcome = 'unanswered') AS unanswered,
       quantile_cont(wait_s, 0.95) FILTER (item = 'permission') AS wait_p95_s,
       quantile_cont(duration_s, 0.95) FILTER (item = 'turn') AS turn_p95_s,
       quantile_cont(without_wait_s, 0.95) FILTER (item = 'turn') AS turn_without_wait_p95_s,
       count(total_tokens) FILTER (item = 'turn') AS turns_with_usage,
       sum(COLUMNS('^(input|output|thought|cached_read|cached_write|total)_tokens$'))::BIGINT,
       sum(cost_usd::DECIMAL(22, 10))::DOUBLE AS cost_usd, min(cost_reported_as) AS cost_reported_as,
       arg_max(outcome, (time, turn_id)) FILTER (item = 'turn' AND outcome NOT IN ('withdrawn', 'coalesced'))
           AS last_outcome,
       CASE WHEN count(DISTINCT cost_currency) = 1 THEN sum(cost::DECIMAL(22, 10))::DOUBLE END AS cost,
       CASE WHEN count(DISTINCT cost_currency) = 1 THEN min(cost_currency) END AS cost_currency,
       max(tokens_reported_as) AS tokens_reported_as,
       avg(total_tokens) FILTER (item = 'turn') AS tokens_per_turn, count(cost_usd) FILTER (item = 'turn') AS turns_with_cost,
       sum(cost_usd::DECIMAL(22, 10)) FILTER (item = 'turn')::DOUBLE / nullif(turns_with_cost, 0) AS cost_per_turn_usd,
       sum(wait_s::DECIMAL(22, 9)) FILTER (item = 'turn')::DOUBLE AS wait_s
FROM query_table(activity)
GROUP BY key;

CREATE OR REPLACE VIEW acp_sessions AS
WITH activity AS (SELECT session_id AS key, * FROM _acp_activity WHERE session_id IS NOT NULL)
SELECT key AS session_id, * EXCLUDE (key, sessions) FROM _acp_figures(activity);

COMMENT ON VIEW acp_sessions IS 'One acp-runtime session that opened or has a turn, over all its loads and resumes.';
COMMENT ON COLUMN acp_sessions.session_id IS 'The id that the agent gave it; the conversation in decisions.';
COMMENT ON COLUMN acp_sessions.agent_type IS 'The agent that the runtime hosted.';
COMMENT ON COLUMN acp_sessions.first_time IS 'Its first open or turn, UTC.';
COMMENT ON COLUMN acp_sessions.last_time IS 'Start of its last open, turn, tool call or request, UTC.';
COMMENT ON COLUMN acp_sessions.turns IS 'Turns of any outcome, withdrawn, coalesced and unfinished ones too.';
COMMENT ON COLUMN acp_sessions.turns_completed IS 'Turns that completed.';
COMMENT ON COLUMN acp_sessions.turns_failed IS 'Turns that failed, for any reason.';
COMMENT ON COLUMN acp_sessions.turns_failed_by_denial IS 'Those of turns_failed that the runtime failed because something was denied.';
COMMENT ON COLUMN acp_sessions.turns_cancelled IS 'Turns that were cancelled.';
COMMENT ON COLUMN acp_sessions.tool_calls IS 'Tool calls of any outcome.';
COMMENT ON COLUMN acp_sessions.tool_calls_failed IS 'Tool calls that failed. A denial is no failure.';
COMMENT ON COLUMN acp_sessions.denied_by_mode IS 'Tool calls that the runtime took to be denied by the agent''s mode, with no request.';
COMMENT ON COLUMN acp_sessions.permission_requests IS 'allowed + denied + unanswered.';
COMMENT ON COLUMN acp_sessions.allowed IS 'Requests that were allowed.';
COMMENT ON COLUMN acp_sessions.denied IS 'Requests that were denied.';
COMMENT ON COLUMN acp_sessions.unanswered IS 'Requests whose turn ended first.';
COMMENT ON COLUMN acp_sessions.wait_p95_s IS '95th percentile of the seconds to an answer.';
COMMENT ON COLUMN acp_sessions.turn_p95_s IS '95th percentile of the turns'' duration_s.';
COMMENT ON COLUMN acp_sessions.turn_without_wait_p95_s IS 'The same without the waits for permission.';
COMMENT ON COLUMN acp_sessions.turns_with_usage IS 'Turns whose own tokens are known.';
COMMENT ON COLUMN acp_sessions.input_tokens IS 'Sum over the turns. NULL, like the other token counts, where none reported any.';
COMMENT ON COLUMN acp_sessions.output_tokens IS 'Tokens of replies.';
COMMENT ON COLUMN acp_sessions.thought_tokens IS 'Tokens of reasoning.';
COMMENT ON COLUMN acp_sessions.cached_read_tokens IS 'Tokens read from the cache.';
COMMENT ON COLUMN acp_sessions.cached_write_tokens IS 'Tokens written to the cache.';
COMMENT ON COLUMN acp_sessions.total_tokens IS 'Sum of the turns'' total_tokens, and of any part of a running total that belongs to no one turn.';
COMMENT ON COLUMN acp_sessions.cost_usd IS 'Dollars: the last running total of each stretch between restarts, which also covers turns whose log was overwritten. NULL where none was reported.';
COMMENT ON COLUMN acp_sessions.cost_reported_as IS 'running_total, or per_turn where cost_usd is the sum of the agent''s figures.';
COMMENT ON COLUMN acp_sessions.cost IS 'As cost_usd, but in cost_currency. NULL where there are several currencies.';
COMMENT ON COLUMN acp_sessions.cost_currency IS 'Such as USD or EUR.';
COMMENT ON COLUMN acp_sessions.tokens_reported_as IS 'per_turn, running_total, or unclear where the token counts are NULL because they may be totals.';
COMMENT ON COLUMN acp_sessions.tokens_per_turn IS 'The mean over the turns_with_usage.';
COMMENT ON COLUMN acp_sessions.turns_with_cost IS 'Turns whose own cost in dollars is known.';
COMMENT ON COLUMN acp_sessions.cost_per_turn_usd IS 'The mean cost of those turns.';
COMMENT ON COLUMN acp_sessions.wait_s IS 'Seconds for which its turns waited for permission, in all.';
COMMENT ON COLUMN acp_sessions.last_outcome IS 'Outcome of the last turn that ran.';
