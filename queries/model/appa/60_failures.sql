-- A store fault that ends a check is logged by the store and again by the check. Only the store's
-- record is kept, as it names the operation.
CREATE OR REPLACE TABLE _failures AS
WITH logged AS (
    SELECT * FROM _rare_events WHERE event = 'appa.runtime.failure'
), faults AS (
    SELECT * FROM logged
    WHERE (component = 'policy_check'
           AND error_type IN ('storage', 'contended', 'untrusted_log', 'policy_unavailable')
           AND (trace IN (SELECT trace FROM logged WHERE component = 'store')
                -- The stderr log has no traces, and there the two lines are a moment apart.
                OR EXISTS (
                    FROM logged AS store
                    WHERE logged.origin_id IS NULL AND store.component = 'store' AND store.root = logged.root
                      AND logged.time_ns::HUGEINT - store.time_ns BETWEEN 0 AND 1000000000
                ))) IS NOT TRUE
), placed AS (
    SELECT f.trace, f.span, f.time_ns, coalesce(f.root, c.conversation) AS conversation, f.component, f.error_type,
           f.operation, coalesce(c.tool, f.tool) AS tool, coalesce(c.outcome, f.check_outcome) AS check_outcome,
           coalesce(c.policy_id, f.policy_id) AS policy_id, _origin_on(f.origin_id, f.machine) AS origin_id
    FROM faults AS f
    LEFT JOIN _checks AS c USING (trace, span)
)
SELECT f.* EXCLUDE (origin_id) REPLACE (coalesce(f.policy_id, p.policy_id) AS policy_id), o.service, o.env, o.resource_id
FROM placed AS f
LEFT JOIN _policy_periods AS p ON p.conversation = f.conversation AND f.time_ns >= p.from_ns AND f.time_ns < p.until_ns
LEFT JOIN _origins AS o USING (origin_id);

CREATE OR REPLACE VIEW failures AS
SELECT _trace_hex(trace) AS trace_id, _span_hex(span) AS span_id, _timestamp(time_ns) AS time, * EXCLUDE (trace, span)
FROM _failures;

COMMENT ON VIEW failures IS 'One runtime failure. A store fault that also ended a check is one row, under store.';
COMMENT ON COLUMN failures.trace_id IS 'Trace in which it happened.';
COMMENT ON COLUMN failures.span_id IS 'Span in which it happened.';
COMMENT ON COLUMN failures.time IS 'When it was logged, UTC.';
COMMENT ON COLUMN failures.time_ns IS 'The column time in epoch nanoseconds.';
COMMENT ON COLUMN failures.conversation IS 'The root trajectory, if known.';
COMMENT ON COLUMN failures.component IS 'policy_check or store.';
COMMENT ON COLUMN failures.error_type IS 'The class of error, such as undeclared_tool or conflict.';
COMMENT ON COLUMN failures.operation IS 'For the store: open, read or append.';
COMMENT ON COLUMN failures.tool IS 'Tool of the check in which it happened; NULL outside a check.';
COMMENT ON COLUMN failures.check_outcome IS 'How that check ended. A check can survive a store fault.';
COMMENT ON COLUMN failures.policy_id IS 'Policy of that check, else the one in force in the conversation.';
COMMENT ON COLUMN failures.service IS 'The resource''s service.name.';
COMMENT ON COLUMN failures.env IS 'The resource''s deployment environment.';
COMMENT ON COLUMN failures.resource_id IS 'Joins to resources.';
