-- Where a component failed, and not a rule: checks that ended in an error or in a denial with no block,
-- and remedies that nobody answered. `component` is the external that gave no answer in the same trace.
-- The runtime's own faults are no particular tool's, so their `tool` is NULL.
WITH silent AS (
    SELECT trace_id, min(role || ' ' || name) AS component
    FROM external_calls
    WHERE outcome = 'no_answer'
    GROUP BY trace_id
), failed AS (
    SELECT trace_id, conversation, tool, coalesce(error_type, denial_kind, outcome) AS problem
    FROM checks
    WHERE ((outcome = 'error' AND error_type IS DISTINCT FROM 'undeclared_tool') OR denial_kind = 'unexplained')
      AND _selected($scope, time, resource_id, policy_id, tool)
    UNION ALL
    SELECT trace_id, conversation, tool, 'no_answer'
    FROM remedies
    WHERE outcome = 'no_answer' AND _selected($scope, time, resource_id, policy_id, tool)
)
SELECT CASE WHEN problem IN ('annotation_refused', 'unexplained', 'no_answer') THEN failed.tool END AS tool,
       problem, component, count(*) AS checks, count(DISTINCT conversation) AS conversations
FROM failed
LEFT JOIN silent USING (trace_id)
GROUP BY ALL
ORDER BY conversations DESC, checks DESC, tool, problem, component;
