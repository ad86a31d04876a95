-- Each denial, with what came of it. No field links a denial to the call that follows, so the link is
-- by trajectory, tool and order. A check without its span counts towards the root trajectory.
CREATE OR REPLACE TABLE _denials AS
WITH denied AS (
    SELECT trace, span, time_ns, conversation, coalesce(trajectory, conversation) AS trajectory, tool, policy_id,
           denial_kind, len(offers) > 0 AS offered, stuck, depth, service, env, resource_id
    FROM _checks
    WHERE outcome = 'denied'
), allowed AS (
    SELECT conversation, trajectory, tool, time_ns, depth
    FROM (SELECT conversation, coalesce(trajectory, conversation) AS trajectory, tool, time_ns, depth FROM _checks WHERE outcome = 'allowed')
    SEMI JOIN denied USING (conversation, trajectory, tool)
), last_allowed AS (
    SELECT conversation, trajectory, tool, arg_max_null(time_ns, depth) AS time_ns, max(depth) AS depth FROM allowed GROUP BY ALL
), taken AS (
    SELECT denial_trace AS trace, denial_span AS span, denial_depth AS depth,
           CASE WHEN denial_depth IS NOT NULL THEN conversation END AS root,
           count(*) AS attempts, bool_or(outcome = 'executed') AS executed,
           min(time_ns) FILTER (outcome = 'executed') AS executed_ns
    FROM _remedies
    WHERE matched AND (denial_span IS NOT NULL OR denial_depth IS NOT NULL)
    GROUP BY ALL
)
SELECT d.*, a.time_ns AS resolved_ns, a.depth AS resolved_depth, t.attempts IS NOT NULL AS attempted,
       t.executed IS TRUE AS executed,
       CASE WHEN t.executed IS NOT TRUE THEN false
            WHEN d.conversation IS NOT NULL THEN coalesce(z.time_ns > t.executed_ns, z.depth > d.depth, false) END AS then_allowed
FROM denied AS d
ASOF LEFT JOIN allowed AS a
    ON a.conversation = d.conversation AND a.trajectory = d.trajectory AND a.tool = d.tool AND d.depth < a.depth
LEFT JOIN last_allowed AS z ON z.conversation = d.conversation AND z.trajectory = d.trajectory AND z.tool = d.tool
LEFT JOIN taken AS t
    ON t.trace IS NOT DISTINCT FROM d.trace AND t.span IS NOT DISTINCT FROM d.span
   AND t.root IS NOT DISTINCT FROM d.conversation AND t.depth IS NOT DISTINCT FROM d.depth;

CREATE OR REPLACE TABLE _episodes AS
SELECT min(time_ns) AS time_ns, max(time_ns) AS last_ns, resolved_ns, resolved_depth, min(depth) AS depth,
       conversation, trajectory, tool,
       arg_min(policy_id, depth) AS policy_id, arg_min_null(denial_kind, depth) AS denial_kind,
       count(*) AS denials,
       CASE WHEN count(denial_kind) > 0 THEN count(*) FILTER (denial_kind = 'blocked') END AS blocked,
       bool_or(executed) AS remedied, arg_min(service, depth) AS service, arg_min(env, depth) AS env,
       arg_min(resource_id, depth) AS resource_id
FROM _denials
WHERE conversation IS NOT NULL AND tool IS NOT NULL
GROUP BY conversation, trajectory, tool, resolved_ns, resolved_depth;

CREATE OR REPLACE VIEW episodes AS
SELECT _timestamp(time_ns) AS time, conversation, trajectory, tool, policy_id, denial_kind, denials, blocked,
       resolved_depth IS NOT NULL AS resolved, remedied, _timestamp(coalesce(resolved_ns, last_ns)) AS end_time,
       _seconds(time_ns, coalesce(resolved_ns, last_ns)) AS duration_s, service, env, resource_id
FROM _episodes;

COMMENT ON VIEW episodes IS 'The denials of one tool in one trajectory, up to its next allowed check or the end. A heuristic: arguments are not exported.';
COMMENT ON COLUMN episodes.time IS 'Start of the first denial, UTC.';
COMMENT ON COLUMN episodes.conversation IS 'The root trajectory.';
COMMENT ON COLUMN episodes.trajectory IS 'The root or a subagent; the root where spans are missing.';
COMMENT ON COLUMN episodes.tool IS 'The tool that was denied.';
COMMENT ON COLUMN episodes.policy_id IS 'Policy of the first denial.';
COMMENT ON COLUMN episodes.denial_kind IS 'Kind of the first denial.';
COMMENT ON COLUMN episodes.denials IS 'Number of denials.';
COMMENT ON COLUMN episodes.blocked IS 'How many of them were of the kind blocked. NULL without spans.';
COMMENT ON COLUMN episodes.resolved IS 'Whether an allowed check of the tool ended it.';
COMMENT ON COLUMN episodes.remedied IS 'Whether a remedy offered by one of its denials was executed.';
COMMENT ON COLUMN episodes.end_time IS 'Start of that allowed check, else of the last denial, UTC.';
COMMENT ON COLUMN episodes.duration_s IS 'Seconds from time to end_time.';
COMMENT ON COLUMN episodes.service IS 'The resource''s service.name.';
COMMENT ON COLUMN episodes.env IS 'The resource''s deployment environment.';
COMMENT ON COLUMN episodes.resource_id IS 'Joins to resources.';
