-- One row per check, with all that its own trace says: the span, the span's events, the logs and the
-- child spans.
CREATE OR REPLACE TEMP TABLE _traced_checks AS
WITH from_spans AS (
    -- Only the fields of the decision that are needed go on, so that the join fits in memory.
    SELECT trace, span, start_ns, end_ns, root, trajectory, tool, call_id, outcome, policy_id, gaps, narrowing,
           origin_id, true AS has_span, decision.tool AS event_tool, decision.outcome AS event_outcome,
           decision.offer_ids AS event_offer_ids, _duration(decision.duration_seconds) AS event_duration_s
    FROM (
        SELECT *, events[list_position(list_transform(events, lambda e: e.event), 'appa.policy.decision')] AS decision
        FROM raw_spans
        WHERE name = 'appa.policy.check'
    )
), check_errors AS (
    SELECT trace, span, time_ns, error_type, origin_id
    FROM _rare_events
    WHERE component = 'policy_check'
    QUALIFY span IS NULL OR row_number() OVER (PARTITION BY trace, span ORDER BY time_ns DESC, error_type) = 1
), decision_logs AS (
    SELECT trace, span, time_ns, tool, outcome, offer_ids, _duration(duration_seconds) AS duration_s, origin_id,
           true AS has_log
    FROM _appa_logs
    WHERE event = 'appa.policy.decision'
), external_time AS (
    -- Calls overlap, so each counts only from where the earlier ones ended.
    SELECT trace, parent AS span, sum(_seconds(greatest(start_ns, covered_ns), end_ns) ORDER BY start_ns, end_ns) AS seconds
    FROM (
        SELECT *, max(end_ns) OVER (
            PARTITION BY trace, parent ORDER BY start_ns, end_ns ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
        ) AS covered_ns
        FROM _external_spans
    )
    GROUP BY ALL
)
SELECT trace, span,
       coalesce(s.start_ns, try(l.time_ns - (l.duration_s * 1e9)::UBIGINT), l.time_ns, f.time_ns) AS time_ns,
       nullif(s.root, '') AS conversation, nullif(s.trajectory, '') AS trajectory,
       nullif(coalesce(s.tool, l.tool, s.event_tool), '') AS tool,
       nullif(s.call_id, '') AS call_id, nullif(s.policy_id, '') AS policy_id,
       coalesce(nullif(s.outcome, ''), l.outcome, s.event_outcome,
                CASE WHEN f.origin_id IS NOT NULL THEN 'error' END) AS outcome,
       nullif(s.gaps, '') AS gaps, try_cast(s.narrowing AS BOOLEAN) AS narrowing,
       coalesce(l.offer_ids, s.event_offer_ids) AS offers, f.error_type,
       coalesce(l.duration_s, s.event_duration_s, _seconds(s.start_ns, s.end_ns)) AS duration_s,
       CASE WHEN s.has_span THEN coalesce(x.seconds, 0) END AS external_s,
       s.has_span IS NOT NULL AS has_span, l.has_log IS NOT NULL AS has_decision_log,
       coalesce(s.origin_id, l.origin_id, f.origin_id) AS origin_id,
       -- 25_own_records/ fills in the rest. `step` is the check's place in the event log. One that is not in it follows
       -- the step `after_step`.
       NULL::VARCHAR AS machine, NULL::BIGINT AS step, NULL::BIGINT AS after_step, NULL::VARCHAR AS recorded_kind,
       NULL::BOOLEAN AS log_only, NULL::VARCHAR AS policy_key, NULL::VARCHAR AS runtime_policy_id
FROM from_spans AS s
FULL JOIN decision_logs AS l USING (trace, span)
FULL JOIN check_errors AS f USING (trace, span)
LEFT JOIN external_time AS x USING (trace, span);

-- A decision log names no conversation, but the log of the hook around it does.
UPDATE _traced_checks AS c
SET conversation = h.root
FROM (
    SELECT trace, min(root) AS root
    FROM _appa_logs
    WHERE event = 'appa.hook.completed'
      AND trace IN (SELECT trace FROM _traced_checks WHERE conversation IS NULL)
    GROUP BY trace
    HAVING min(root) = max(root)
) AS h
WHERE c.conversation IS NULL AND c.trace = h.trace;
