-- What the event log adds to checks, as views over its raw tables.

CREATE OR REPLACE MACRO _trust(label) AS json_extract(label, '$.trust')::INTEGER;
CREATE OR REPLACE MACRO _audience(label) AS
    CASE WHEN label IS NOT NULL THEN coalesce(json_extract(label, '$.audience')::VARCHAR[][], []) END;

-- Such as "suspicious, [a, b] and [internal]". A rank whose name is unknown is shown by its position.
CREATE OR REPLACE MACRO _label_text(label) AS
    coalesce(json_extract_string(label, '$.rank'), 'rank ' || _trust(label), 'any rank') || ', ' ||
    CASE WHEN len(_audience(label)) = 0 THEN 'public'
         ELSE array_to_string(list_transform(_audience(label), lambda readers:
             '[' || if(len(readers) = 0, 'nobody', array_to_string(readers, ', ')) || ']'), ' and ') END;

CREATE OR REPLACE VIEW recorded_checks AS
WITH spawns AS (
    SELECT root, trajectory AS child, arg_max(dispatch, step) AS spawn
    FROM _logged_facts
    WHERE kind = 'opened' AND outcome = 'subagent'
    GROUP BY ALL
), results AS (
    -- What a subagent returns is a result of the call that started it.
    SELECT f.root, coalesce(dispatch, spawn) AS dispatch, arg_max(outcome, step) FILTER (kind = 'closed') AS result,
           bool_or(lowered) AS lowered, arg_max(label_after, (lowered, step)) FILTER (kind = 'admitted') AS label_after
    FROM _logged_facts AS f
    LEFT JOIN spawns AS s ON s.root = f.root AND s.child = if(f.outcome = 'child_return', f.other, NULL)
    WHERE kind IN ('closed', 'admitted')
    GROUP BY ALL
), offers AS (
    SELECT conversation, offer, max(depth) AS depth
    FROM (SELECT conversation, depth, unnest(offers) AS offer FROM _checks WHERE step IS NOT NULL AND outcome = 'denied')
    GROUP BY ALL
)
SELECT _timestamp(c.time_ns) AS time, c.conversation, c.depth, c.trajectory, c.tool, c.policy_id, c.outcome, p.rule,
       _label_text(p.label) AS label, _trust(p.label) AS trust, _audience(p.label) AS audience,
       if(r.result = 'checkpoint', 'success', r.result) AS result, coalesce(r.lowered, false) AS lowered,
       _label_text(r.label_after) AS label_after, o.depth AS retry_of, p.annotator, p.annotation, p.agreement,
       _arguments_record(p.history, p.batch, p.step) AS record
FROM _checks AS c
JOIN _logged_checks AS p ON p.root = c.conversation AND p.step = c.step
LEFT JOIN results AS r ON r.root = p.root AND r.dispatch = p.dispatch
LEFT JOIN offers AS o ON o.conversation = p.root AND o.offer = p.retry_of;

COMMENT ON VIEW recorded_checks IS 'One check that the runtime''s event log holds, with what only that log says of it.';
COMMENT ON COLUMN recorded_checks.time IS 'Start, UTC. NULL where only the event log shows the check.';
COMMENT ON COLUMN recorded_checks.conversation IS 'The root trajectory.';
COMMENT ON COLUMN recorded_checks.depth IS 'Position in the conversation. With conversation, it joins to checks.';
COMMENT ON COLUMN recorded_checks.trajectory IS 'The root or one of its subagents.';
COMMENT ON COLUMN recorded_checks.tool IS 'Canonical tool name.';
COMMENT ON COLUMN recorded_checks.policy_id IS 'Id of the policy.';
COMMENT ON COLUMN recorded_checks.outcome IS 'allowed or denied.';
COMMENT ON COLUMN recorded_checks.rule IS 'Name of the rule that decided, with its selector. NULL without the policy''s text.';
COMMENT ON COLUMN recorded_checks.label IS 'The trajectory''s label before the call, in words.';
COMMENT ON COLUMN recorded_checks.trust IS 'That label''s position in the trust chain, 0 lowest.';
COMMENT ON COLUMN recorded_checks.audience IS 'That label''s lists of readers, which intersect; empty is public. Names that the policy does not spell are stand-ins.';
COMMENT ON COLUMN recorded_checks.result IS 'success, failure, indeterminate or abandoned. NULL if the call was denied or has not ended.';
COMMENT ON COLUMN recorded_checks.lowered IS 'Whether the call''s result, or the return of the subagent that it started, lowered the label.';
COMMENT ON COLUMN recorded_checks.label_after IS 'The label once the result was admitted, in words. NULL if none was.';
COMMENT ON COLUMN recorded_checks.retry_of IS 'depth of the denial whose remedy let this call run.';
COMMENT ON COLUMN recorded_checks.annotator IS 'The annotator that judged the call, if any.';
COMMENT ON COLUMN recorded_checks.annotation IS 'Its answer, as JSON, without the fields that restrict nothing.';
COMMENT ON COLUMN recorded_checks.agreement IS 'How appalens''s evaluator compares with this decision: reproduced, consistent, not_replayable or contradicted.';
COMMENT ON COLUMN recorded_checks.record IS 'Key of the call''s arguments in the view content.';

CREATE OR REPLACE VIEW trajectories AS
WITH followed AS (
    SELECT root AS conversation, trajectory, arg_min(outcome, step) AS origin,
           arg_min_null(other, step) AS parent, arg_max(label_after, step) AS last_label
    FROM _logged_facts
    WHERE kind IN ('opened', 'admitted')
    GROUP BY ALL
)
SELECT conversation, trajectory, origin, parent, _label_text(last_label) AS label, _trust(last_label) AS trust,
       _audience(last_label) AS audience
FROM followed;

COMMENT ON VIEW trajectories IS 'One root or subagent in the runtime''s event log, with the label at which it ended.';
COMMENT ON COLUMN trajectories.conversation IS 'The root trajectory.';
COMMENT ON COLUMN trajectories.trajectory IS 'The root or one of its subagents.';
COMMENT ON COLUMN trajectories.origin IS 'root, subagent, or fork: a root that began as a copy of another.';
COMMENT ON COLUMN trajectories.parent IS 'The trajectory that started the subagent, or the root that was forked.';
COMMENT ON COLUMN trajectories.label IS 'The label after the last value that it admitted, in words.';
COMMENT ON COLUMN trajectories.trust IS 'That label''s position in the trust chain, 0 lowest.';
COMMENT ON COLUMN trajectories.audience IS 'That label''s lists of readers, as in recorded_checks.';
