-- The conversations that went on after they were forgotten, and that no guard can be checked on: those that stay
-- out of the store, and those that came back without their start. A check with no time is from the event log,
-- which always has the start.
SELECT count(*) FILTER (NOT by_age) AS left_out,
       count(*) FILTER (by_age AND checks > 0 AND NOT EXISTS (
           FROM _checks AS c
           WHERE md5_number_lower('id:' || c.conversation) = f.mark AND coalesce(c.time_ns < f.quiet_from_ns, true)
       )) AS without_start
FROM raw_forgotten AS f
WHERE went_on AND checks IS NOT NULL;
