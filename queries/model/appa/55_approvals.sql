-- Adds to each remedy attempt the authority that it asked, if any, and that authority's answer.
-- The outcome alone does not tell: `declined` also covers a stale offer, and a step that left a further block.
ALTER TABLE _remedies ADD COLUMN authority VARCHAR;
ALTER TABLE _remedies ADD COLUMN answer VARCHAR;

-- The event log has each offer's plan, and names the authority that said no.
UPDATE _remedies AS r
SET authority = coalesce(recorded.refused_by, recorded.planned),
    answer = if(recorded.refused_by IS NULL, 'approved', 'refused')
FROM (
    WITH plans AS (
        SELECT root, unnest(offers) AS offer, unnest(json_extract(plans, '$[*]')) AS plan
        FROM _logged_checks
        WHERE plans LIKE '%"authorities"%'
    )
    SELECT f.root, f.offer, min(f.other) FILTER (f.outcome = 'declined') AS refused_by,
           min(json_extract_string(p.plan, '$.authorities[#-1]')) FILTER (f.outcome = 'executed') AS planned
    FROM _logged_facts AS f
    LEFT JOIN plans AS p USING (root, offer)
    WHERE f.kind = 'remedy'
    GROUP BY ALL
) AS recorded
WHERE r.conversation = recorded.root AND r.offer_id = recorded.offer AND r.outcome IN ('executed', 'declined')
  AND coalesce(recorded.refused_by, recorded.planned) IS NOT NULL;

-- Telemetry and the stderr log show a call to an authority while the attempt ran. Where subagents make attempts
-- side by side, the call belongs to the one that ended first after it. The two durations are rounded, hence the slack.
UPDATE _remedies AS r
SET authority = asked.name,
    answer = CASE WHEN r.outcome = 'executed' THEN 'approved'
                  WHEN asked.outcome = 'no_answer' THEN 'no_answer'
                  WHEN r.outcome = 'declined' THEN 'refused'
                  ELSE 'approved' END
FROM (
    SELECT a.attempt, unnest(arg_max({'name': x.name, 'outcome': x.outcome}, (x.time_ns, x.name)))
    FROM (FROM _external_calls WHERE role = 'authority') AS x
    ASOF JOIN (SELECT rowid AS attempt, * FROM _remedies WHERE duration_s IS NOT NULL) AS a
        ON a.conversation = x.conversation AND a.time_ns >= x.time_ns
    WHERE (a.trace = x.trace) IS NOT FALSE AND _seconds(x.time_ns, a.time_ns) + x.duration_s <= a.duration_s + 0.1
    GROUP BY a.attempt
) AS asked
WHERE r.rowid = asked.attempt AND r.authority IS NULL;

CREATE OR REPLACE VIEW approvals AS
SELECT _timestamp(time_ns) AS time, conversation, trajectory, tool, authority, answer, duration_s, offer_id, denial_depth,
       policy_id, service, env, resource_id
FROM _remedies
WHERE answer IS NOT NULL;

COMMENT ON VIEW approvals IS 'One remedy attempt that asked an authority, which is usually a person, to approve a call.';
COMMENT ON COLUMN approvals.time IS 'When the attempt ended, UTC. NULL where only the event log shows it.';
COMMENT ON COLUMN approvals.conversation IS 'The root trajectory.';
COMMENT ON COLUMN approvals.trajectory IS 'Trajectory of the denial that offered the remedy.';
COMMENT ON COLUMN approvals.tool IS 'Tool of that denial.';
COMMENT ON COLUMN approvals.authority IS 'Its name in the policy. Where several were asked, the last.';
COMMENT ON COLUMN approvals.answer IS 'approved, refused or no_answer. The event log records no unanswered request.';
COMMENT ON COLUMN approvals.duration_s IS 'Seconds that the agent waited.';
COMMENT ON COLUMN approvals.offer_id IS 'The offer taken, as in remedies.';
COMMENT ON COLUMN approvals.denial_depth IS 'depth of the denial in checks.';
COMMENT ON COLUMN approvals.policy_id IS 'Policy in force in the conversation at that time.';
COMMENT ON COLUMN approvals.service IS 'The resource''s service.name.';
COMMENT ON COLUMN approvals.env IS 'The resource''s deployment environment.';
COMMENT ON COLUMN approvals.resource_id IS 'Joins to resources.';
