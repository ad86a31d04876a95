-- The calls of each session in order, with the history that it inherited and what passed between its agents.

CREATE OR REPLACE TEMP MACRO _starts_subagent(tool, started_agent) AS
    started_agent IS NOT NULL OR tool IN ('host/claude-code/Agent', 'host/claude-code/Task', 'host/claude-code/Workflow');

-- A call that several sessions hold was made in the one that does not call it inherited; else in the one that
-- ended first, since a copy is made in order to go on.
CREATE OR REPLACE TEMP TABLE _call_owners AS
WITH shared AS (
    FROM raw_transcript_calls
    WHERE call_id IN (SELECT call_id FROM raw_transcript_calls GROUP BY call_id HAVING count(*) > 1)
), sessions AS (
    SELECT session, max(order_ns) FILTER (agent IS NULL) AS last_ns FROM raw_transcript_calls GROUP BY session
)
SELECT call_id, arg_min(session, (is_inherited, last_ns, session)) FILTER (tool IS NOT NULL) AS owner,
       max({'outcome': outcome, 'refused_by': refused_by, 'ended_ns': ended_ns}) FILTER (outcome IS NOT NULL) AS ending
FROM shared JOIN sessions USING (session)
GROUP BY call_id;

CREATE OR REPLACE TEMP VIEW _own_calls AS
SELECT session, coalesce(owner, session) AS made_in, agent, call_id, tool, call, time_ns, order_ns, line,
       coalesce(ending.outcome, outcome) AS outcome, coalesce(ending.refused_by, refused_by) AS refused_by,
       coalesce(ending.ended_ns, ended_ns) AS ended_ns, started_agent, answered_ns, origin_id
FROM raw_transcript_calls LEFT JOIN _call_owners USING (call_id)
WHERE tool IS NOT NULL;

-- A copied history leaves its subagents' files behind, though their answers are in it.
CREATE OR REPLACE TEMP TABLE _left_behind AS
WITH starters AS (
    FROM _own_calls SEMI JOIN _call_owners USING (call_id) WHERE _starts_subagent(tool, started_agent)
), copies AS (
    SELECT copy.session AS copied_to, other.session AS session, list(copy.started_agent) AS named,
           max(greatest(copy.order_ns, copy.answered_ns)) AS until_ns
    FROM starters AS copy JOIN starters AS other ON other.call_id = copy.call_id AND other.session <> copy.session
    GROUP BY ALL
), left_behind AS (
    SELECT c.* REPLACE (copied_to AS session)
    FROM _own_calls AS c JOIN copies USING (session)
    WHERE agent IS NOT NULL
    QUALIFY list_contains(named, agent) OR min(order_ns) OVER (PARTITION BY copied_to, c.session, agent) <= until_ns
)
SELECT DISTINCT ON (session, call_id) * FROM left_behind ANTI JOIN _own_calls USING (session, call_id);

CREATE OR REPLACE TABLE _transcript_calls AS
SELECT *, row_number() OVER (PARTITION BY session ORDER BY order_ns, agent NULLS FIRST, line, call_id) AS position
FROM (FROM _own_calls UNION ALL BY NAME FROM _left_behind);

-- For each call of a subagent: the call that set it to work, and the position after which the parent had its
-- answer. Where no call names the subagent, the last one before it that names none is taken.
CREATE OR REPLACE TABLE _subagent_calls AS
WITH starters AS (
    SELECT session, started_agent, position, {
        'call_id': call_id, 'agent': agent, 'answered_ns': answered_ns,
        'gave_nothing': coalesce(outcome <> 'succeeded', false)
    } AS starter
    FROM _transcript_calls
    WHERE _starts_subagent(tool, started_agent)
), of_subagents AS (
    SELECT *, min(position) OVER (PARTITION BY session, agent) AS first_position FROM _transcript_calls WHERE agent IS NOT NULL
), started AS (
    SELECT c.session, c.agent, c.position, c.order_ns, c.ended_ns, coalesce(named.starter, unnamed.starter) AS starter,
           named.starter IS NOT NULL AND named.starter.gave_nothing AS is_never_answered
    FROM of_subagents AS c
    ASOF LEFT JOIN starters AS named
        ON named.session = c.session AND named.started_agent = c.agent AND named.position < c.position
    ASOF LEFT JOIN (FROM starters WHERE started_agent IS NULL AND NOT starter.gave_nothing) AS unnamed
        ON unnamed.session = c.session AND unnamed.position < c.first_position
), answered AS (
    -- With no answer on record, it may have come as soon as the subagent's last call ended.
    SELECT *, CASE WHEN starter.answered_ns >= order_ns THEN starter.answered_ns
                   ELSE max(greatest(order_ns, ended_ns)) OVER (PARTITION BY session, agent, starter.call_id) END AS answer_ns
    FROM started
), latest_positions AS (
    SELECT session, order_ns, max(position) AS position
    FROM _transcript_calls SEMI JOIN of_subagents USING (session)
    GROUP BY ALL
)
SELECT a.session, a.position, a.starter.call_id AS started_by, a.starter.agent AS parent,
       CASE WHEN NOT is_never_answered THEN a.answer_ns END AS answer_ns,
       CASE WHEN NOT is_never_answered THEN greatest(
           earlier.position, max(a.position) OVER (PARTITION BY a.session, a.agent, a.answer_ns)
       ) END AS answered_after
FROM answered AS a
ASOF LEFT JOIN latest_positions AS earlier ON earlier.session = a.session AND earlier.order_ns < a.answer_ns;

DROP TABLE _left_behind;
DROP VIEW _own_calls;
DROP TABLE _call_owners;

CREATE OR REPLACE VIEW claude_code_calls AS
SELECT session AS conversation, position, agent AS subagent, tool, call_id, _timestamp(time_ns) AS time,
       _timestamp(ended_ns) AS ended, outcome, outcome IN ('succeeded', 'failed', 'interrupted') AS ran, refused_by,
       started_by, parent AS parent_subagent, answered_after, nullif(made_in, session) AS copied_from,
       call_id IN (SELECT call_id FROM _checks SEMI JOIN _transcript_calls USING (call_id))
           -- Some runtimes record no call id for a denial, which the transcript shows as an error.
           OR coalesce(outcome IN ('failed', 'stopped') OR refused_by = 'hook', false) AND hash('cc:' || session, tool) IN (
               SELECT hash(conversation, tool) FROM _checks AS k
               WHERE k.outcome = 'denied' AND k.call_id IS NULL AND EXISTS (FROM _transcript_calls)
           ) AS checked,
       service, env, resource_id
FROM _transcript_calls LEFT JOIN _subagent_calls USING (session, position) LEFT JOIN _origins USING (origin_id);

COMMENT ON VIEW claude_code_calls IS 'One tool call in one Claude Code session. To count each call once, keep the rows whose copied_from is NULL.';
COMMENT ON COLUMN claude_code_calls.conversation IS 'The session''s id. Compaction does not end it.';
COMMENT ON COLUMN claude_code_calls.position IS 'Place among all calls of the conversation and its subagents, from 1.';
COMMENT ON COLUMN claude_code_calls.subagent IS 'The subagent that made the call, unique only within the conversation. NULL for the main agent.';
COMMENT ON COLUMN claude_code_calls.tool IS 'Canonical tool name, as OpenAPPA has it.';
COMMENT ON COLUMN claude_code_calls.call_id IS 'The id of the tool_use block.';
COMMENT ON COLUMN claude_code_calls.time IS 'When the agent asked for the call, UTC.';
COMMENT ON COLUMN claude_code_calls.ended IS 'When its result was written, UTC.';
COMMENT ON COLUMN claude_code_calls.outcome IS 'succeeded, failed, interrupted, refused, stopped (probably by a hook that left no mark), invalid, or cancelled before it began. NULL with no result.';
COMMENT ON COLUMN claude_code_calls.ran IS 'Whether it succeeded, failed or was interrupted. NULL with no result: it may have run.';
COMMENT ON COLUMN claude_code_calls.refused_by IS 'person, rule (a permission setting), hook or classifier (auto mode). NULL unless refused.';
COMMENT ON COLUMN claude_code_calls.started_by IS 'For a subagent''s call, the call_id that started or resumed the subagent. NULL if that is not loaded.';
COMMENT ON COLUMN claude_code_calls.parent_subagent IS 'The subagent that made the call started_by. NULL for the main agent.';
COMMENT ON COLUMN claude_code_calls.answered_after IS 'For a subagent''s call, the position after which its parent had the answer; the earliest possible one if that is not recorded. NULL if no answer came.';
COMMENT ON COLUMN claude_code_calls.copied_from IS 'The conversation in which the call was really made, if this one only inherited it.';
COMMENT ON COLUMN claude_code_calls.checked IS 'Whether OpenAPPA checked this call. It then counts in checks, and not in decisions for claude-code.';
COMMENT ON COLUMN claude_code_calls.service IS 'claude-code.';
COMMENT ON COLUMN claude_code_calls.env IS 'Always NULL.';
COMMENT ON COLUMN claude_code_calls.resource_id IS 'Joins to resources, which has Claude Code''s version.';
