-- Every call of $producers whose arguments may be at hand: the event log's checks, and the calls in transcripts.
-- `position` orders a conversation. A subagent starts from what its parent had seen at `started_at`, and its parent
-- sees this call's result after `answered_after`. A call that is not `counted` only sets what later ones follow.
WITH admitted AS (
    SELECT root, step, outcome, dispatch, other, softened FROM _logged_facts WHERE kind = 'admitted'
), subagents AS (
    SELECT root, trajectory, arg_min(other, step) AS parent, min(step) AS started_at
    FROM _logged_facts
    WHERE kind = 'opened' AND outcome = 'subagent'
    GROUP BY ALL
), logged AS (
    SELECT 'appa' AS producer, c.conversation, p.trajectory, p.step AS position, _timestamp(c.time_ns) AS time,
           p.tool, p.call, p.dispatch IS NOT NULL AS ran,
           coalesce(p.dispatch IN (SELECT dispatch FROM admitted WHERE NOT softened), false) AS was_seen,
           coalesce(json_array_length(p.remedy, '$.authorities') > 0, false) AS approved,
           s.parent, s.started_at, CASE WHEN answer.softened IS NOT TRUE THEN answer.step END AS answered_after,
           coalesce(_selected($scope, _timestamp(c.time_ns), c.resource_id, c.policy_id, c.tool), false) AS counted
    FROM _checks AS c
    JOIN _logged_checks AS p ON p.root = c.conversation AND p.step = c.step
    LEFT JOIN subagents AS s ON s.root = p.root AND s.trajectory = p.trajectory
    ASOF LEFT JOIN (FROM admitted WHERE outcome = 'child_return') AS answer
        ON answer.root = p.root AND answer.other = p.trajectory AND answer.step > p.step
    WHERE list_contains($producers, 'appa')
), transcribed AS (
    SELECT 'claude-code' AS producer, c.conversation, coalesce(c.subagent, c.conversation) AS trajectory, c.position,
           c.time, c.tool, t.call, coalesce(c.ran, false) AS ran, coalesce(c.outcome = 'succeeded', false) AS was_seen,
           false AS approved, c.refused_by, c.outcome,
           CASE WHEN c.subagent IS NOT NULL THEN coalesce(c.parent_subagent, c.conversation) END AS parent,
           coalesce(starter.position, c.position) AS started_at, c.answered_after,
           c.copied_from IS NULL AND NOT c.checked
               AND coalesce(_selected($scope, c.time, c.resource_id, NULL, c.tool), false) AS counted
    FROM claude_code_calls AS c
    JOIN _transcript_calls AS t ON t.session = c.conversation AND t.position = c.position
    LEFT JOIN _transcript_calls AS starter ON starter.session = c.conversation AND starter.call_id = c.started_by
    WHERE list_contains($producers, 'claude-code')
)
FROM (FROM logged UNION ALL BY NAME FROM transcribed)
QUALIFY bool_or(counted) OVER (PARTITION BY producer, conversation)
ORDER BY producer, conversation, position;
