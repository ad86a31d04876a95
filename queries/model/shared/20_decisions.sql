CREATE OR REPLACE VIEW _appa_decisions AS
SELECT 'appa' AS producer, * FROM checks;

-- With all the columns of `checks`, which are NULL for the other producers.
CREATE OR REPLACE VIEW _decisions AS
FROM _appa_decisions UNION ALL BY NAME FROM _gathered_decisions;

CREATE OR REPLACE VIEW decisions AS
SELECT producer, time, time_ns, conversation, trajectory, tool, outcome, duration_s, depth, policy_id, denial_kind,
       stuck, service, env, resource_id
FROM _decisions;

COMMENT ON VIEW decisions IS 'One APPA check, ACP permission request, or tool call of AWP or Claude Code. Never pool the rates of different producers.';
COMMENT ON COLUMN decisions.producer IS 'appa, acp, awp or claude-code.';
COMMENT ON COLUMN decisions.time IS 'Start, UTC.';
COMMENT ON COLUMN decisions.time_ns IS 'Start in epoch nanoseconds.';
COMMENT ON COLUMN decisions.conversation IS 'The root trajectory (APPA), session (ACP) or top-level run (AWP).';
COMMENT ON COLUMN decisions.trajectory IS 'The agent or subagent within the conversation.';
COMMENT ON COLUMN decisions.tool IS 'The tool, as the producer names it.';
COMMENT ON COLUMN decisions.outcome IS 'allowed, denied or error. Anything else is no decision.';
COMMENT ON COLUMN decisions.duration_s IS 'Seconds that the check took (APPA) or the answer was awaited (ACP). NULL for AWP.';
COMMENT ON COLUMN decisions.depth IS 'Position in the conversation, from 1.';
COMMENT ON COLUMN decisions.policy_id IS 'APPA only: id of the policy.';
COMMENT ON COLUMN decisions.denial_kind IS 'APPA only: blocked, narrowing, spawn or unexplained.';
COMMENT ON COLUMN decisions.stuck IS 'APPA only: as in checks.';
COMMENT ON COLUMN decisions.service IS 'The resource''s service.name.';
COMMENT ON COLUMN decisions.env IS 'The resource''s deployment environment.';
COMMENT ON COLUMN decisions.resource_id IS 'Joins to resources.';
