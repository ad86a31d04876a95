-- The checks, each with its depth in its conversation.
-- The rows come out conversation by conversation, even where an earlier join spilled and
-- shuffled them. Questions read them much faster so.

-- Sorts the checks of a conversation: by the event log's order where there is one, else by time.
CREATE OR REPLACE TEMP MACRO _place_of(c) AS
    (coalesce(c.step, c.after_step), c.step IS NULL, c.time_ns, c.trace, c.span, hash(c.call_id, c.tool, c.outcome));

CREATE OR REPLACE TABLE _checks AS
WITH placed AS (
    SELECT c.*,
           CASE WHEN conversation IS NOT NULL THEN row_number() OVER (PARTITION BY conversation ORDER BY _place_of(c)) END AS depth
    FROM _traced_checks AS c
)
SELECT c.trace, c.span, c.time_ns, c.conversation, c.trajectory, c.tool, c.call_id, c.policy_id, c.outcome,
       CASE WHEN c.outcome = 'denied' AND c.has_span THEN
           CASE WHEN c.recorded_kind IS NOT NULL THEN c.recorded_kind
                WHEN c.gaps IS NULL THEN 'unexplained'
                WHEN len(_members(c.gaps)) > 0 THEN 'blocked'
                WHEN c.narrowing THEN 'narrowing'
                ELSE 'spawn' END
       END AS denial_kind,
       CASE WHEN c.gaps IS NOT NULL THEN list_sort(list_distinct(_members(c.gaps)))
            WHEN c.has_span AND c.outcome = 'allowed' THEN [] END AS gaps,
       c.narrowing, _members(c.offers) AS offers, c.error_type, c.duration_s, c.external_s, c.depth,
       false AS stuck, NULL::BIGINT AS cleared_depth, NULL::VARCHAR AS refused_by,  -- 80_episodes.sql fills these in
       c.has_span, c.has_decision_log, o.service, o.env, o.resource_id, o.machine, c.step, p.rule,
       coalesce(c.runtime_policy_id, c.policy_id) AS runtime_policy_id,
       CASE WHEN c.origin_id IS NOT NULL THEN 'telemetry' WHEN c.log_only THEN 'event log' ELSE 'stderr log' END AS shown_by
FROM placed AS c
LEFT JOIN _origins AS o ON o.origin_id = _origin_on(c.origin_id, c.machine)
LEFT JOIN (SELECT root, step, rule FROM _logged_checks) AS p ON p.root = c.conversation AND p.step = c.step;

DROP TABLE _traced_checks;

CREATE OR REPLACE VIEW checks AS
SELECT _trace_hex(trace) AS trace_id, _span_hex(span) AS span_id, _timestamp(time_ns) AS time, time_ns,
       conversation, trajectory, tool, call_id, policy_id, outcome, denial_kind, gaps, narrowing, offers,
       error_type, duration_s, external_s, depth, rule, stuck, cleared_depth, refused_by, has_span, service, env,
       resource_id, shown_by, machine, runtime_policy_id
FROM _checks;

COMMENT ON VIEW checks IS 'One evaluation by APPA of one proposed tool call, however many records show it.';
COMMENT ON COLUMN checks.trace_id IS '32 hex digits. NULL where only the stderr log or the event log shows the check.';
COMMENT ON COLUMN checks.span_id IS '16 hex digits. With trace_id, the identity of the check.';
COMMENT ON COLUMN checks.time IS 'Start, UTC. NULL where only the event log shows the check, unless a host''s receipt dates it.';
COMMENT ON COLUMN checks.time_ns IS 'Start in epoch nanoseconds.';
COMMENT ON COLUMN checks.conversation IS 'The root trajectory, from the span or the hook around it. ID@MACHINE where several machines have that id.';
COMMENT ON COLUMN checks.trajectory IS 'The root or one of its subagents. NULL without the span.';
COMMENT ON COLUMN checks.tool IS 'Canonical tool name. NULL for an error without its span.';
COMMENT ON COLUMN checks.call_id IS 'The host''s id of the call, if it sent one.';
COMMENT ON COLUMN checks.policy_id IS 'One id for each policy text: the runtime''s own id or, where that would be ambiguous, the text''s SHA-256. NULL without the span, or if the check failed before loading it.';
COMMENT ON COLUMN checks.outcome IS 'allowed, denied or error. NULL if the check never finished.';
COMMENT ON COLUMN checks.denial_kind IS 'blocked, narrowing, spawn or unexplained. NULL unless denied, and without the span.';
COMMENT ON COLUMN checks.gaps IS 'Classes of the unmet requirements, sorted; NULL where unknown. An allowed check can have some.';
COMMENT ON COLUMN checks.narrowing IS 'Whether the call would lower the label. Recorded only together with gaps.';
COMMENT ON COLUMN checks.offers IS 'Ids of the remedies offered. NULL without the decision''s log or span event.';
COMMENT ON COLUMN checks.error_type IS 'Why the check ended in error, such as undeclared_tool.';
COMMENT ON COLUMN checks.duration_s IS 'Seconds as APPA reported them, else the length of the span.';
COMMENT ON COLUMN checks.external_s IS 'Seconds in which at least one external call ran. NULL without the span.';
COMMENT ON COLUMN checks.depth IS 'Position in the conversation, from 1.';
COMMENT ON COLUMN checks.rule IS 'Name of the rule that decided, with its selector. Only the event log records it.';
COMMENT ON COLUMN checks.stuck IS 'Blocked or undeclared, and no later call in the conversation met the same requirement. Without the event log: the tool was never allowed later. NULL where unknown.';
COMMENT ON COLUMN checks.cleared_depth IS 'Of a denial or an error: depth of the allowed check that ended it, if any did.';
COMMENT ON COLUMN checks.refused_by IS 'The authority, usually a person, that was asked to approve this call or another try at the same block, and said no.';
COMMENT ON COLUMN checks.has_span IS 'False where only an OTLP log shows the check. The stderr log and the event log stand in for the span.';
COMMENT ON COLUMN checks.shown_by IS 'The first of telemetry, stderr log and event log that shows the check. The event log has no times and no errors.';
COMMENT ON COLUMN checks.service IS 'The resource''s service.name.';
COMMENT ON COLUMN checks.env IS 'The resource''s deployment environment.';
COMMENT ON COLUMN checks.resource_id IS 'Joins to resources.';
COMMENT ON COLUMN checks.machine IS 'The machine that ran the check, if known.';
COMMENT ON COLUMN checks.runtime_policy_id IS 'The policy''s id as the runtime wrote it, such as default@1. It holds only for one machine and database.';

-- The policy in force in each conversation, for records that name none. A conversation can move to a
-- newer revision; its first policy reaches back to its start.
CREATE OR REPLACE TABLE _policy_periods AS
WITH mixed AS (
    SELECT conversation, min(policy_id) AS policy_id, min(policy_id) <> max(policy_id) AS moved
    FROM _checks
    WHERE conversation IS NOT NULL AND policy_id IS NOT NULL
    GROUP BY conversation
), changes AS (
    SELECT conversation, policy_id, depth, CASE WHEN lag(policy_id) OVER turn IS NULL THEN 0 ELSE time_ns END AS from_ns
    FROM _checks
    WHERE policy_id IS NOT NULL AND time_ns IS NOT NULL AND conversation IN (SELECT conversation FROM mixed WHERE moved)
    WINDOW turn AS (PARTITION BY conversation ORDER BY depth)
    QUALIFY policy_id IS DISTINCT FROM lag(policy_id) OVER turn
)
SELECT conversation, policy_id, from_ns::UBIGINT AS from_ns,
       lead(from_ns, 1, 18446744073709551615) OVER (PARTITION BY conversation ORDER BY depth)::UBIGINT AS until_ns
FROM changes
UNION ALL
SELECT conversation, policy_id, 0::UBIGINT, 18446744073709551615::UBIGINT FROM mixed WHERE NOT moved;
