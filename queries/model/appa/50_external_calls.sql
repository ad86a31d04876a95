CREATE OR REPLACE TABLE _external_calls AS
WITH calls AS (
    SELECT trace, span, s.parent, coalesce(e.time_ns, s.end_ns) AS time_ns, coalesce(e.root, s.root) AS root,
           coalesce(e.subject, s.name) AS name, e.role, coalesce(e.outcome, s.outcome) AS outcome, e.error_type,
           coalesce(e.duration_s, _seconds(s.start_ns, s.end_ns)) AS duration_s,
           _origin_on(coalesce(s.origin_id, e.origin_id), if(s.origin_id IS NULL, e.machine, s.machine)) AS origin_id,
           e.tool, e.policy_id
    FROM _external_spans AS s
    FULL JOIN (FROM _rare_events WHERE event = 'appa.external.completed') AS e USING (trace, span)
)
SELECT x.trace, x.span, x.time_ns, coalesce(x.root, c.conversation) AS conversation, x.name, x.role, x.outcome,
       x.error_type, x.duration_s, coalesce(c.tool, x.tool) AS tool,
       coalesce(c.policy_id, x.policy_id, p.policy_id) AS policy_id, o.service, o.env, o.resource_id
FROM calls AS x
LEFT JOIN _checks AS c ON c.trace = x.trace AND c.span = x.parent
LEFT JOIN _policy_periods AS p ON p.conversation = x.root AND x.time_ns >= p.from_ns AND x.time_ns < p.until_ns
LEFT JOIN _origins AS o ON o.origin_id = x.origin_id;

DROP TABLE _external_spans;

CREATE OR REPLACE VIEW external_calls AS
SELECT _trace_hex(trace) AS trace_id, _span_hex(span) AS span_id, _timestamp(time_ns) AS time, * EXCLUDE (trace, span)
FROM _external_calls;

COMMENT ON VIEW external_calls IS 'One call from APPA to an authority, sanitizer, annotator or other outside helper.';
COMMENT ON COLUMN external_calls.trace_id IS 'Trace of the call, shared with the check or remedy that made it.';
COMMENT ON COLUMN external_calls.span_id IS 'Span of the call.';
COMMENT ON COLUMN external_calls.time IS 'When it ended, UTC.';
COMMENT ON COLUMN external_calls.time_ns IS 'The column time in epoch nanoseconds.';
COMMENT ON COLUMN external_calls.conversation IS 'The root trajectory.';
COMMENT ON COLUMN external_calls.name IS 'The external''s name in the policy.';
COMMENT ON COLUMN external_calls.role IS 'authority, sanitizer, annotator, audience_source and so on.';
COMMENT ON COLUMN external_calls.outcome IS 'answered or no_answer. An authority that says no has answered.';
COMMENT ON COLUMN external_calls.error_type IS 'Why there was no answer, such as timeout.';
COMMENT ON COLUMN external_calls.duration_s IS 'Seconds, rounded down to whole milliseconds; else the length of the span.';
COMMENT ON COLUMN external_calls.tool IS 'Tool of the check that made the call; NULL outside a check.';
COMMENT ON COLUMN external_calls.policy_id IS 'Policy of that check, else the one in force in the conversation.';
COMMENT ON COLUMN external_calls.service IS 'The resource''s service.name.';
COMMENT ON COLUMN external_calls.env IS 'The resource''s deployment environment.';
COMMENT ON COLUMN external_calls.resource_id IS 'Joins to resources.';
