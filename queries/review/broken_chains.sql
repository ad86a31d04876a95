-- A review prints this as the command behind its finding.
FROM awp_chains WHERE NOT valid;
