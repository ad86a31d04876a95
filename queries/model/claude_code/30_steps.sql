-- This producer's rows of `_steps`, which shared/32_steps.sql explains. No policy decided any of these calls.
CREATE OR REPLACE VIEW _claude_code_steps AS
WITH calls AS (
    SELECT c.*, t.call AS arguments, coalesce(subagent, conversation) AS trajectory,
           coalesce(parent_subagent, conversation) AS parent
    FROM claude_code_calls AS c
    JOIN _transcript_calls AS t ON t.session = c.conversation AND t.position = c.position
), assignments AS (
    -- A subagent gets its task just before the call that starts or resumes it, whose result it has not seen.
    SELECT c.conversation, c.trajectory, c.parent, coalesce(starter.position, min(c.position)) - 1 AS depth
    FROM calls AS c
    LEFT JOIN calls AS starter ON starter.conversation = c.conversation AND starter.call_id = c.started_by
    WHERE c.subagent IS NOT NULL
    GROUP BY c.conversation, c.trajectory, c.parent, starter.position
)
SELECT 'call' AS kind, conversation, trajectory, position AS depth, tool, coalesce(ran, true) AS ran,
       outcome = 'succeeded' AS succeeded, CASE WHEN refused_by = 'person' THEN refused_by END AS refused_by, arguments,
       copied_from IS NULL AND NOT checked AS is_own, time, call_id, resource_id
FROM calls
WHERE tool <> 'appa/execute_remedy_plan'  -- the runtime's own tool, which no policy checks
UNION ALL BY NAME
SELECT CASE WHEN depth = min(depth) OVER (PARTITION BY conversation, trajectory)
            THEN 'subagent_started' ELSE 'value_received' END AS kind,
       conversation, trajectory, depth, parent AS sender, 1 AS rank
FROM assignments
UNION ALL BY NAME
-- Where a subagent and its own subagent answer at one place, the one that began later answers first.
SELECT 'value_received' AS kind, conversation, parent AS trajectory, answered_after AS depth, calls.trajectory AS sender,
       'child_return' AS origin, -min(position) AS rank
FROM calls
WHERE answered_after IS NOT NULL
GROUP BY conversation, parent, answered_after, calls.trajectory;
