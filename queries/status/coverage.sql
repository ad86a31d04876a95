-- How many checks have which of their records. An error writes no decision log.
SELECT count(*) AS checks, count(*) FILTER (has_span) AS spans, count(*) FILTER (has_decision_log) AS logs,
       count(*) FILTER (NOT has_decision_log AND outcome IN ('allowed', 'denied')) AS without_log,
       count(*) FILTER (outcome IS NULL) AS unfinished,
       (SELECT count(*) FROM raw_logs WHERE event = 'appa.policy.decision')
           - count(*) FILTER (has_decision_log) AS left_out
FROM _checks
WHERE shown_by = 'telemetry';
