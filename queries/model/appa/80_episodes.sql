-- What came of each denial and error: the later check that ended it, or that the conversation stayed stuck.
--
-- A block ends when a later call meets the same requirement. Telemetry does not record requirements, so there any
-- allowed check of the same tool ends it. The event log does, and there `git status` does not end a blocked push.

-- What the event log says that a call had to meet, beyond the fixed requirements of its rule: those that its
-- annotator set, and the readers that its arguments named. Each entry is a class of gap and a value.
CREATE OR REPLACE TEMP MACRO _entries(gap, items) AS list_transform(items, lambda item: [gap, item::VARCHAR]);
CREATE OR REPLACE TEMP MACRO _requirements(annotation, detail) AS list_concat(
    _entries('trust_floor', range(json_extract(annotation, '$.trust_floor')::INTEGER + 1)),
    _entries('includes', json_extract(annotation, '$.includes[*]')),
    _entries('includes', json_extract(detail, '$.fillings[*]')),
    _entries('cap', json_extract(annotation, '$.caps[*]')),
    _entries('prior', json_extract(annotation, '$.prior[*]')),
    _entries('no_prior', json_extract(annotation, '$.no_prior[*]')),
    _entries('attention', json_extract(annotation, '$.attention[*]')),
    _entries('narrowing', json_extract(annotation, '$.delta.*'))
);

-- `need` tells what would end it: 0 for any allowed check of the tool, else its own depth, as each recorded denial has
-- its own list in `_endings`. A check without its span counts towards the root trajectory.
CREATE OR REPLACE TEMP TABLE _stopped AS
SELECT rowid AS id, trace, span, time_ns, conversation, coalesce(trajectory, conversation) AS trajectory, tool, policy_id,
       outcome, denial_kind, gaps, error_type, len(offers) > 0 AS offered, depth, step, rule, service, env, resource_id,
       if(step IS NULL, 0, depth) AS need
FROM _checks
WHERE outcome IN ('denied', 'error');

CREATE OR REPLACE TEMP TABLE _endings AS
WITH allowed AS MATERIALIZED (
    SELECT conversation, coalesce(trajectory, conversation) AS trajectory, tool, time_ns, depth, step
    FROM _checks SEMI JOIN _stopped USING (conversation, tool)
    WHERE outcome = 'allowed'
), recorded_denials AS (
    SELECT d.conversation, d.tool, d.depth, d.need, p.call, p.offers, p.rule,
           list_filter(_requirements(p.annotation, p.detail),
                       lambda entry: list_contains(if(len(d.gaps) = 0, ['narrowing'], d.gaps), entry[1]) IS NOT FALSE) AS unmet
    FROM _stopped AS d JOIN _logged_checks AS p ON p.root = d.conversation AND p.step = d.step
), later_calls AS (
    SELECT a.*, p.call, p.retry_of, p.rule, _requirements(p.annotation, p.detail) AS met
    FROM allowed AS a LEFT JOIN _logged_checks AS p ON p.root = a.conversation AND p.step = a.step
    WHERE a.conversation IN (SELECT conversation FROM recorded_denials)
)
SELECT conversation, trajectory, tool, 0::BIGINT AS need, time_ns, depth FROM allowed
UNION ALL
SELECT a.conversation, a.trajectory, a.tool, d.need, a.time_ns, a.depth
FROM recorded_denials AS d
JOIN later_calls AS a ON a.conversation = d.conversation AND a.tool = d.tool AND a.depth > d.depth
WHERE a.step IS NULL  -- only telemetry shows it
   OR a.call = d.call OR list_contains(d.offers, a.retry_of)
   OR (a.rule IS NOT DISTINCT FROM d.rule AND list_has_all(coalesce(a.met, []), coalesce(d.unmet, [])));

-- An episode ends in its own trajectory (`resolved_`). A conversation is no longer stuck once any of its trajectories
-- gets through (`cleared_depth`).
CREATE OR REPLACE TEMP TABLE _outcomes AS
WITH last_endings AS (
    SELECT conversation, trajectory, tool, need, arg_max_null(time_ns, depth) AS time_ns, max(depth) AS depth
    FROM _endings
    GROUP BY ALL
), taken AS (
    SELECT denial_trace AS trace, denial_span AS span, denial_depth AS depth,
           CASE WHEN denial_depth IS NOT NULL THEN conversation END AS root,
           count(*) AS attempts, bool_or(outcome = 'executed') AS executed,
           min(time_ns) FILTER (outcome = 'executed') AS executed_ns,
           min(authority) FILTER (answer = 'refused') AS refused_by
    FROM _remedies
    WHERE matched AND (denial_span IS NOT NULL OR denial_depth IS NOT NULL)
    GROUP BY ALL
)
SELECT d.*, own.time_ns AS resolved_ns, own.depth AS resolved_depth, anyone.depth AS cleared_depth,
       t.attempts IS NOT NULL AS attempted, t.executed IS TRUE AS executed, t.refused_by,
       CASE WHEN t.executed IS NOT TRUE THEN false
            WHEN d.conversation IS NOT NULL THEN coalesce(z.time_ns > t.executed_ns, z.depth > d.depth, false) END AS then_allowed,
       CASE WHEN anyone.depth IS NOT NULL THEN false
            WHEN d.denial_kind <> 'blocked' OR (d.outcome = 'error' AND d.error_type <> 'undeclared_tool') THEN false
            WHEN d.conversation IS NOT NULL AND d.tool IS NOT NULL
                 AND (d.denial_kind = 'blocked' OR d.error_type = 'undeclared_tool') THEN true
       END AS stuck
FROM _stopped AS d
ASOF LEFT JOIN _endings AS own
    ON own.conversation = d.conversation AND own.trajectory = d.trajectory AND own.tool = d.tool AND own.need = d.need
   AND d.depth < own.depth
ASOF LEFT JOIN _endings AS anyone
    ON anyone.conversation = d.conversation AND anyone.tool = d.tool AND anyone.need = d.need AND d.depth < anyone.depth
LEFT JOIN last_endings AS z ON z.conversation = d.conversation AND z.trajectory = d.trajectory AND z.tool = d.tool AND z.need = d.need
LEFT JOIN taken AS t
    ON t.trace IS NOT DISTINCT FROM d.trace AND t.span IS NOT DISTINCT FROM d.span
   AND t.root IS NOT DISTINCT FROM d.conversation AND t.depth IS NOT DISTINCT FROM d.depth;

-- A refusal also holds for the agent's other tries at the same block, but for one that was approved after all.
UPDATE _checks AS c
SET stuck = o.stuck, cleared_depth = o.cleared_depth, refused_by = o.refused_by
FROM (
    SELECT id, stuck, cleared_depth,
           CASE WHEN conversation IS NULL OR denial_kind IS DISTINCT FROM 'blocked' OR executed THEN refused_by
                ELSE min(refused_by) OVER (PARTITION BY conversation, tool, rule, cleared_depth) END AS refused_by
    FROM _outcomes
) AS o
WHERE c.rowid = o.id;

CREATE OR REPLACE TABLE _denials AS
SELECT * EXCLUDE (id, outcome, gaps, error_type, step, need, cleared_depth, refused_by) FROM _outcomes WHERE outcome = 'denied';

DROP TABLE _outcomes;
DROP TABLE _endings;
DROP TABLE _stopped;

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
GROUP BY conversation, trajectory, tool, rule, resolved_ns, resolved_depth;

CREATE OR REPLACE VIEW episodes AS
SELECT _timestamp(time_ns) AS time, conversation, trajectory, tool, policy_id, denial_kind, denials, blocked,
       resolved_depth IS NOT NULL AS resolved, remedied, _timestamp(coalesce(resolved_ns, last_ns)) AS end_time,
       _seconds(time_ns, coalesce(resolved_ns, last_ns)) AS duration_s, service, env, resource_id
FROM _episodes;

COMMENT ON VIEW episodes IS 'The denials of one tool in one trajectory, up to the check that ends them, as for checks.stuck, or to the end of the data.';
COMMENT ON COLUMN episodes.time IS 'Start of the first denial, UTC.';
COMMENT ON COLUMN episodes.conversation IS 'The root trajectory.';
COMMENT ON COLUMN episodes.trajectory IS 'The root or a subagent; the root where spans are missing.';
COMMENT ON COLUMN episodes.tool IS 'The tool that was denied.';
COMMENT ON COLUMN episodes.policy_id IS 'Policy of the first denial.';
COMMENT ON COLUMN episodes.denial_kind IS 'Kind of the first denial.';
COMMENT ON COLUMN episodes.denials IS 'Number of denials.';
COMMENT ON COLUMN episodes.blocked IS 'How many of them were of the kind blocked. NULL without spans.';
COMMENT ON COLUMN episodes.resolved IS 'Whether an allowed check ended it.';
COMMENT ON COLUMN episodes.remedied IS 'Whether a remedy offered by one of its denials was executed.';
COMMENT ON COLUMN episodes.end_time IS 'Start of that allowed check, else of the last denial, UTC.';
COMMENT ON COLUMN episodes.duration_s IS 'Seconds from time to end_time.';
COMMENT ON COLUMN episodes.service IS 'The resource''s service.name.';
COMMENT ON COLUMN episodes.env IS 'The resource''s deployment environment.';
COMMENT ON COLUMN episodes.resource_id IS 'Joins to resources.';
