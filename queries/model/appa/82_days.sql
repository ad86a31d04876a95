-- The checks of each conversation by day and policy. The shared model reads these few rows after every import, in
-- place of all the checks. Checks with no conversation keep their trace, for a later import to find them by.
CREATE OR REPLACE TABLE _check_days AS
SELECT conversation, CASE WHEN conversation IS NULL THEN trace END AS trace, machine, policy_id, runtime_policy_id,
       _timestamp(time_ns)::DATE AS day, count(*) AS checks, _timestamp(min(time_ns)) AS first_time,
       _timestamp(max(time_ns)) AS last_time, bool_or(shown_by <> 'telemetry') AS is_installed
FROM _checks
GROUP BY ALL;
