-- This producer's rows of `_steps`, which shared/32_steps.sql explains.

-- `record` is a hash of all that a walk reads of a check's row, so that the few distinct ones are decoded once.
CREATE OR REPLACE VIEW _check_records AS
SELECT hash(concat_ws(chr(31), policy_id, tool, 'label', label, 'effects', effects, 'reserved', reserved_effects,
                      'held', held, 'annotation', annotation, 'evidence', evidence, 'principal', principal,
                      'remedy', remedy, 'detail', detail)) AS record,
       *
FROM _logged_checks;

-- The allowed checks that a remedy may have let run, among those that the event log does not have.
CREATE OR REPLACE VIEW _remedied_checks AS
WITH unlogged AS NOT MATERIALIZED (
    -- A check that only an OTLP log shows is taken for the root's.
    SELECT * REPLACE (coalesce(trajectory, conversation) AS trajectory) FROM _checks WHERE step IS NULL
), denials AS (
    SELECT conversation, trajectory, tool, time_ns, offers FROM unlogged WHERE outcome = 'denied'
), grants AS (
    -- An executed remedy is good for one call of its tool. One that matches no denial is a later step
    -- of the denial before it. Where the offers were not exported, any denial may have been remedied.
    SELECT conversation, coalesce(trajectory, conversation) AS trajectory, tool, time_ns
    FROM remedies
    WHERE outcome = 'executed' AND matched AND time_ns IS NOT NULL
    UNION ALL
    SELECT r.conversation, d.trajectory, d.tool, r.time_ns
    FROM (FROM remedies WHERE outcome = 'executed' AND NOT matched) AS r
    ASOF JOIN denials AS d ON d.conversation = r.conversation AND d.time_ns <= r.time_ns
    UNION ALL
    SELECT conversation, trajectory, tool, time_ns + 1::UBIGINT FROM denials WHERE offers IS NULL
), ledger AS (
    SELECT *, sum(amount) OVER (
        PARTITION BY conversation, trajectory, tool ORDER BY time_ns, depth NULLS FIRST ROWS UNBOUNDED PRECEDING
    ) AS balance
    FROM (
        SELECT conversation, trajectory, tool, time_ns, NULL AS depth, 1 AS amount FROM grants
        UNION ALL
        SELECT conversation, trajectory, tool, time_ns, depth, -1
        FROM unlogged SEMI JOIN grants USING (conversation, trajectory, tool)
        WHERE outcome = 'allowed'
    )
)
-- A call that found no grant to use takes the balance to a new low.
SELECT conversation, depth
FROM ledger
QUALIFY depth IS NOT NULL AND balance >= least(0, min(balance) OVER (
    PARTITION BY conversation, trajectory, tool ORDER BY time_ns, depth NULLS FIRST
    ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
));

-- What the event log shows between checks. A call closes once, when its effects are committed or given up.
-- All that one row of the log says of one call is one step.
CREATE OR REPLACE VIEW _steps_between_checks AS
WITH parents AS (
    SELECT root, trajectory, step, other AS parent FROM _logged_facts WHERE kind = 'opened' AND outcome = 'subagent'
), of_calls AS (
    FROM _logged_facts
    WHERE dispatch IS NOT NULL AND (kind = 'admitted' OR (kind = 'closed' AND outcome <> 'indeterminate'))
    QUALIFY kind = 'admitted' OR step = min(step) OVER (PARTITION BY root, dispatch, kind)
)
SELECT root, min(trajectory) AS trajectory, max(step) AS step, 'call_ended' AS kind, dispatch,
       bool_or(kind = 'closed') AS closes, bool_or(kind = 'closed' AND outcome <> 'failure') AS succeeded,
       any_value(effects) FILTER (kind = 'closed') AS effects, arg_max(label, step) AS label,
       coalesce(bool_or(softened), false) AS sanitized
FROM of_calls
GROUP BY root, dispatch, step >> 20
UNION ALL BY NAME
SELECT f.root, f.trajectory, f.step, 'value_received' AS kind, f.effects, coalesce(f.label, '{}') AS label,
       coalesce(f.softened, false) AS sanitized, f.outcome AS origin,
       CASE f.outcome WHEN 'child_return' THEN f.other WHEN 'resume' THEN p.parent END AS sender,
       CASE f.outcome WHEN 'provider_run' THEN f.other END AS tool
FROM _logged_facts AS f
ASOF LEFT JOIN parents AS p ON p.root = f.root AND p.trajectory = f.trajectory AND p.step <= f.step
WHERE f.kind = 'admitted' AND f.dispatch IS NULL
UNION ALL BY NAME
SELECT root, trajectory, step, 'subagent_started' AS kind, parent AS sender FROM parents;

CREATE OR REPLACE VIEW _appa_steps AS
WITH retried AS (
    SELECT DISTINCT root, step
    FROM (SELECT root, step, unnest(offers) AS offer FROM _logged_checks WHERE dispatch IS NULL)
    SEMI JOIN (SELECT root, retry_of AS offer FROM _logged_checks) USING (root, offer)
), logged AS (
    SELECT c.conversation, c.depth, c.step, p.dispatch, p.record, p.call, p.remedy IS NOT NULL AS remedied,
           t.step IS NOT NULL AS retried
    FROM _checks AS c
    JOIN _check_records AS p ON p.root = c.conversation AND p.step = c.step
    LEFT JOIN retried AS t ON t.root = c.conversation AND t.step = c.step
    WHERE c.tool IS NOT NULL
)
SELECT 'call' AS kind, c.conversation, coalesce(c.trajectory, c.conversation) AS trajectory, c.depth, c.tool,
       coalesce(c.outcome = 'allowed', false) AS ran, coalesce(c.denial_kind, c.outcome, 'error') AS decision,
       CASE WHEN c.denial_kind = 'blocked' THEN array_to_string(c.gaps, ' ')
            WHEN c.error_type = 'undeclared_tool' THEN c.error_type END AS gaps,
       true AS succeeded, r.depth IS NOT NULL OR l.remedied IS TRUE AS remedied, l.retried, c.stuck, c.refused_by, l.record,
       l.call AS arguments, CASE WHEN l.dispatch IS NOT NULL THEN c.depth END AS call_depth,
       true AS is_own, _timestamp(c.time_ns) AS time, c.call_id, c.resource_id, c.policy_id
FROM _checks AS c
LEFT JOIN _remedied_checks AS r USING (conversation, depth)
LEFT JOIN logged AS l USING (conversation, depth)
WHERE c.conversation IS NOT NULL AND c.tool IS NOT NULL
UNION ALL BY NAME
SELECT b.* EXCLUDE (root, step, dispatch), b.root AS conversation, coalesce(earlier.depth, 0) AS depth, b.step AS rank,
       ended.depth AS call_depth
FROM _steps_between_checks AS b
ASOF LEFT JOIN logged AS earlier ON earlier.conversation = b.root AND earlier.step < b.step
LEFT JOIN logged AS ended ON ended.conversation = b.root AND ended.dispatch = b.dispatch;
