-- What stopped a check, in a few words.
CREATE OR REPLACE MACRO _reason(denial_kind, gaps, error_type) AS
    CASE WHEN denial_kind = 'blocked' THEN 'blocked: ' || array_to_string(gaps, ', ')
         ELSE coalesce(denial_kind, error_type) END;

-- Everything that happened in a conversation of any producer. `position` orders equal times.
CREATE OR REPLACE VIEW _timeline AS
SELECT producer, conversation, time, depth AS position, depth, trajectory,
       CASE producer WHEN 'acp' THEN 'permission' WHEN 'awp' THEN 'tool call' ELSE 'check' END AS event,
       tool AS name, outcome, duration_s, policy_id,
       nullif(concat_ws('; ', _reason(denial_kind, gaps, error_type),
                        CASE WHEN denial_kind = 'unexplained' THEN 'it matched no selector, or its arguments or audience were unusable' END,
                        CASE WHEN len(offers) > 0 THEN 'offers: ' || len(offers) END,
                        'refused by ' || refused_by, CASE WHEN stuck THEN 'never allowed later' END), '') AS detail
FROM _decisions
UNION ALL BY NAME
SELECT 'appa' AS producer, conversation, time, CASE WHEN time IS NULL THEN denial_depth END AS position,
       trajectory, 'remedy' AS event, tool AS name, outcome, duration_s,
       policy_id, CASE WHEN NOT matched THEN 'matches no denial' END AS detail
FROM remedies
UNION ALL BY NAME
SELECT 'appa' AS producer, conversation, time, 'external' AS event, name, outcome, duration_s, policy_id,
       nullif(concat_ws(': ', role, error_type), '') AS detail
FROM external_calls
UNION ALL BY NAME
SELECT 'appa' AS producer, conversation, time, 'failure' AS event, component AS name, error_type AS outcome,
       policy_id, operation AS detail
FROM failures
WHERE component IS DISTINCT FROM 'policy_check'  -- the check shows these
UNION ALL BY NAME
SELECT 'appa' AS producer, conversation, time, 'hook' AS event, event AS name, outcome, policy_id
FROM hooks
WHERE (hooks.event IN ('tool_call', 'tool_result') AND outcome IN ('allowed', 'denied', 'pass_control', 'acked')) IS NOT TRUE
UNION ALL BY NAME
SELECT 'appa' AS producer, conversation, time, 'report' AS event, source AS name, policy_id, message AS detail
FROM reports
UNION ALL BY NAME
SELECT 'appa' AS producer, f.root AS conversation, coalesce(max(c.depth), 0) AS position, f.trajectory, 'message' AS event,
       if(f.outcome = 'peer_message', 'from another conversation', 'from outside the conversation') AS name,
       CASE WHEN f.lowered THEN 'lowered the label to ' || _label_text(f.label_after) END AS detail
FROM _logged_facts AS f
LEFT JOIN _checks AS c ON c.conversation = f.root AND c.step < f.step
WHERE f.kind = 'admitted' AND f.dispatch IS NULL AND f.outcome IN ('peer_message', 'other')
GROUP BY f.root, f.step, f.trajectory, f.outcome, f.lowered, f.label_after
UNION ALL BY NAME
FROM _gathered_timeline;
