-- A review prints this as the command behind its finding.
FROM awp_budgets WHERE is_sub_run AND exceeded;
