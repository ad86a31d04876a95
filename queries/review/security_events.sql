-- A review prints this as the command behind its finding.
SELECT run_id, time, agent_id, security_type, tool FROM awp_audit WHERE event_type = 'security.event';
