-- Each turn's own tokens and cost. Agents report either the turn's figure or the session's running total, and
-- do not say which, so that is judged from how a session's figures move.

-- The reports of each turn. `opened` is when its session was last opened, and `began_here` whether that was its start.
-- `place` counts the turns that ran since then.
CREATE OR REPLACE VIEW _acp_reports AS
WITH opens AS (
    SELECT session_id, time, min(agent_type) AS agent_type, bool_and(action = 'start') AS is_start
    FROM acp_opens
    WHERE outcome = 'opened' AND NOT reused
    GROUP BY ALL
), turns AS (
    SELECT t.turn_id, t.session_id, t.time_ns, t.ended_ns, coalesce(t.agent_type, o.agent_type) AS agent_type,
           o.time AS opened, o.is_start IS TRUE AS began_here,
           count(*) FILTER (t.outcome NOT IN ('withdrawn', 'coalesced'))
               OVER (PARTITION BY t.session_id, o.time ORDER BY t.ended_ns, t.time_ns, t.turn_id) AS place
    FROM _acp_turn_times AS t ASOF LEFT JOIN opens AS o ON t.session_id = o.session_id AND _timestamp(t.time_ns) >= o.time
)
FROM _acp_usage JOIN turns USING (turn_id);

-- ACP defines cost as the running total, so a turn's own cost is the rise since the last report, and a total
-- that falls has restarted, as after a resume or a compaction. Figures per turn fall at about every second
-- step, so a session whose cost falls at more than a third of its steps has those. So has acp-runtime's simulator.
--
-- A rise is `unassigned` if it may hold other turns too: those before a resume, whose log may have been overwritten,
-- or one that reported nothing. It counts for the session, and for no turn. `is_undated` marks the former.
CREATE OR REPLACE TABLE _acp_costs AS
WITH steps AS (
    SELECT turn_id, session_id, cost, cost_currency, agent_type, began_here, place,
           cost - lag(cost, 1, 0) OVER in_order AS rise, lag(place) OVER in_order AS previous_place,
           row_number() OVER in_order > 1 AND opened IS NOT DISTINCT FROM lag(opened) OVER in_order AS stayed_open
    FROM _acp_reports
    WHERE cost IS NOT NULL
    WINDOW in_order AS (PARTITION BY session_id, cost_currency ORDER BY ended_ns, time_ns, cost, turn_id)
), judged AS (
    SELECT *, 3 * count(*) FILTER (stayed_open AND rise < 0) OVER session > count(*) FILTER (stayed_open) OVER session
              OR bool_or(starts_with(coalesce(agent_type, ''), 'simulator-agent-acp')) OVER session AS per_turn,
           if(per_turn OR rise < 0, cost, rise) AS spent,
           NOT (per_turn OR rise < 0 OR stayed_open OR began_here) AS is_undated,
           per_turn OR spent = 0 OR (NOT is_undated AND place = 1 + if(stayed_open, previous_place, 0)) AS is_own
    FROM steps
    WINDOW session AS (PARTITION BY session_id)
)
SELECT turn_id, CASE WHEN is_own THEN spent END AS own_cost, CASE WHEN NOT is_own THEN spent END AS unassigned_cost, is_undated,
       if(per_turn, 'per_turn', 'running_total') AS cost_reported_as,
       NOT per_turn AND stayed_open AND rise < 0 AS cost_restarted
FROM judged;

-- ACP's schema permits both readings of tokens. A turn's input grows with the context under either, but its
-- output grows at every step only in a total: five such steps in a row come by chance once in 720 times.
-- A shorter session is judged by all of its agent's. Where they settle nothing, its tokens are unknown.
CREATE OR REPLACE TABLE _acp_tokens AS
WITH reported AS (
    SELECT turn_id, session_id, agent_type, opened, began_here, place, time_ns, ended_ns, input_tokens, output_tokens, thought_tokens,
           cached_read_tokens, cached_write_tokens, total_tokens
    FROM _acp_reports
    WHERE coalesce(total_tokens, input_tokens, output_tokens, thought_tokens, cached_read_tokens, cached_write_tokens)
          IS NOT NULL
), paired AS (
    SELECT *, lag(reported) OVER in_order AS previous
    FROM reported
    WINDOW in_order AS (PARTITION BY session_id ORDER BY ended_ns, time_ns, total_tokens, turn_id)
), steps AS (
    SELECT *, previous IS NOT NULL AND opened IS NOT DISTINCT FROM previous.opened AS stayed_open,
           (total_tokens < previous.total_tokens OR input_tokens < previous.input_tokens
            OR output_tokens < previous.output_tokens OR thought_tokens < previous.thought_tokens
            OR cached_read_tokens < previous.cached_read_tokens
            OR cached_write_tokens < previous.cached_write_tokens) IS TRUE AS fell,
           NOT fell AND coalesce(output_tokens > previous.output_tokens, total_tokens > previous.total_tokens) AS grew
    FROM paired
), counted AS (
    SELECT *, count(*) FILTER (stayed_open AND grew) OVER session AS rises,
           count(*) FILTER (stayed_open AND grew AND output_tokens IS NOT NULL) OVER session AS output_rises,
           count(*) FILTER (stayed_open AND fell) OVER session AS falls,
           count(*) FILTER (stayed_open AND grew) OVER agent AS agent_rises,
           count(*) FILTER (stayed_open AND grew AND output_tokens IS NOT NULL) OVER agent AS agent_output_rises,
           count(*) FILTER (stayed_open AND fell) OVER agent AS agent_falls
    FROM steps
    WINDOW session AS (PARTITION BY session_id), agent AS (PARTITION BY agent_type)
), judged AS (
    SELECT *, CASE WHEN output_rises >= 5 * (1 + falls) THEN 'running_total'
                   WHEN falls = 0 AND agent_output_rises >= 10 * (1 + agent_falls) THEN 'running_total'
                   WHEN rises > 0 AND agent_rises > 3 * agent_falls THEN 'unclear'
                   ELSE 'per_turn' END AS tokens_reported_as,
           CASE WHEN tokens_reported_as = 'running_total' AND NOT fell THEN previous END AS base,
           -- As with cost, the rise of a total may hold other turns.
           tokens_reported_as = 'running_total' AND NOT (fell OR stayed_open OR began_here) AS is_undated,
           CASE tokens_reported_as
               WHEN 'per_turn' THEN true
               WHEN 'running_total' THEN NOT is_undated AND place = 1 + if(stayed_open, previous.place, 0)
           END AS is_own
    FROM counted
)
SELECT turn_id, tokens_reported_as, is_own, is_undated,
       input_tokens - coalesce(base.input_tokens, 0) AS input_tokens,
       output_tokens - coalesce(base.output_tokens, 0) AS output_tokens,
       thought_tokens - coalesce(base.thought_tokens, 0) AS thought_tokens,
       cached_read_tokens - coalesce(base.cached_read_tokens, 0) AS cached_read_tokens,
       cached_write_tokens - coalesce(base.cached_write_tokens, 0) AS cached_write_tokens,
       total_tokens - coalesce(base.total_tokens, 0) AS total_tokens
FROM judged;
