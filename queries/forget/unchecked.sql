-- The conversations that went on after they were forgotten, and that no guard can be checked on: those that stay
-- out of the store, and those that came back without their start. The event log always has a conversation's start.
SELECT count(*) FILTER (NOT by_age) AS left_out,
       count(*) FILTER (by_age AND checks > 0 AND NOT EXISTS (
           FROM (SELECT root, 0 AS time_ns FROM raw_proposals UNION ALL SELECT conversation, time_ns FROM _checks) AS c
           WHERE md5_number_lower('id:' || c.root) = f.mark AND c.time_ns < f.quiet_from_ns
       )) AS without_start
FROM raw_forgotten AS f
WHERE went_on AND checks IS NOT NULL;
