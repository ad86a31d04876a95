-- Each distinct thing that a check of the event log met, by the hash that steps.sql gives.
SELECT DISTINCT record, policy_id, tool, label, effects, reserved_effects, held, annotation, evidence, principal,
       remedy, detail
FROM _check_records;
