-- Each attempt, with the denial that offered it. A redelivered call repeats its offers: the attempt
-- then belongs to the last denial before it.
CREATE OR REPLACE TABLE _remedies AS
WITH attempts AS (
    SELECT rowid AS attempt, * FROM _rare_events WHERE event = 'appa.remedy.completed'
), offers AS (
    SELECT trace, span, time_ns, conversation, trajectory, tool, policy_id, depth, unnest(offers) AS offer_id
    FROM _checks
    WHERE outcome = 'denied'
), matched AS (
    SELECT a.trace, a.span, a.time_ns, coalesce(a.root, d.conversation) AS conversation, d.trajectory,
           a.subject AS offer_id, a.outcome, a.duration_s, d.tool, d.policy_id, d.offer_id IS NOT NULL AS matched,
           d.trace AS denial_trace, d.span AS denial_span, d.depth AS denial_depth,
           _origin_on(a.origin_id, a.machine) AS origin_id
    FROM attempts AS a
    LEFT JOIN offers AS d ON d.offer_id = a.subject AND (d.conversation = a.root) IS NOT FALSE
    QUALIFY row_number() OVER (
        PARTITION BY a.attempt ORDER BY d.time_ns > a.time_ns, d.time_ns DESC, d.trace, d.span, d.depth
    ) = 1
)
SELECT r.* EXCLUDE (origin_id) REPLACE (coalesce(p.policy_id, r.policy_id) AS policy_id), o.service, o.env, o.resource_id
FROM matched AS r
LEFT JOIN _policy_periods AS p ON p.conversation = r.conversation AND r.time_ns >= p.from_ns AND r.time_ns < p.until_ns
LEFT JOIN _origins AS o USING (origin_id);

CREATE OR REPLACE VIEW remedies AS
SELECT _trace_hex(trace) AS trace_id, _span_hex(span) AS span_id, _timestamp(time_ns) AS time, time_ns,
       conversation, trajectory, offer_id, outcome, duration_s, tool, policy_id, matched,
       _trace_hex(denial_trace) AS denial_trace_id, _span_hex(denial_span) AS denial_span_id, service, env, resource_id,
       denial_depth
FROM _remedies;

COMMENT ON VIEW remedies IS 'One attempt to carry out an offered remedy.';
COMMENT ON COLUMN remedies.trace_id IS 'Trace of the attempt.';
COMMENT ON COLUMN remedies.span_id IS 'Span of the attempt.';
COMMENT ON COLUMN remedies.time IS 'When it ended, UTC. NULL where only the event log shows it.';
COMMENT ON COLUMN remedies.time_ns IS 'The column time in epoch nanoseconds.';
COMMENT ON COLUMN remedies.conversation IS 'The root trajectory.';
COMMENT ON COLUMN remedies.trajectory IS 'Trajectory of the matched denial.';
COMMENT ON COLUMN remedies.offer_id IS 'The offer taken. It can recur after no_answer.';
COMMENT ON COLUMN remedies.outcome IS 'executed, declined, no_answer or refused.';
COMMENT ON COLUMN remedies.duration_s IS 'Seconds, with any wait for a person, rounded down to whole milliseconds.';
COMMENT ON COLUMN remedies.tool IS 'Tool of the matched denial.';
COMMENT ON COLUMN remedies.policy_id IS 'Policy in force in the conversation at that time.';
COMMENT ON COLUMN remedies.matched IS 'Whether a denial made this offer. Offers for a withheld result, or from an earlier step, match none.';
COMMENT ON COLUMN remedies.denial_trace_id IS 'trace_id of the matched denial in checks.';
COMMENT ON COLUMN remedies.denial_span_id IS 'span_id of the matched denial in checks.';
COMMENT ON COLUMN remedies.denial_depth IS 'depth of the matched denial in checks.';
COMMENT ON COLUMN remedies.service IS 'The resource''s service.name.';
COMMENT ON COLUMN remedies.env IS 'The resource''s deployment environment.';
COMMENT ON COLUMN remedies.resource_id IS 'Joins to resources.';
