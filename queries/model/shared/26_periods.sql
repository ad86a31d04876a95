-- The period that each producer's records cover, whatever a few wrong clocks say.
--
-- A pause of more than 14 days cuts the records into stretches. A stretch is believed if it holds more than
-- 1% of them or, where it lies more than a year from the largest, more than 25%. The period runs from the
-- first believed stretch to the last, and a record outside it is a stray.
CREATE OR REPLACE TABLE _periods AS
WITH days AS (
    SELECT producer AS source, time::DATE AS day, count(*) AS records, min(time) AS first_time, max(time) AS last_time
    FROM (SELECT producer, time FROM _gathered_decisions UNION ALL SELECT producer, time FROM _work)
    WHERE time IS NOT NULL
    GROUP BY ALL
    UNION ALL
    SELECT 'appa', day, sum(checks), min(first_time), max(last_time) FROM _check_days WHERE day IS NOT NULL GROUP BY day
    UNION ALL
    SELECT 'appa metrics', time::DATE, count(*), min(time), max(time)
    FROM _metric_increments
    WHERE starts_with(name, 'appa.') AND time IS NOT NULL
    GROUP BY ALL
), numbered AS (
    SELECT *, count(*) FILTER (follows_pause) OVER (PARTITION BY source ORDER BY day) AS stretch
    FROM (SELECT *, day - lag(day) OVER (PARTITION BY source ORDER BY day) > 14 AS follows_pause FROM days)
), stretches AS (
    SELECT source, sum(records) AS records, min(first_time) AS first_time, max(last_time) AS last_time
    FROM numbered
    GROUP BY source, stretch
), judged AS (
    SELECT *, records / sum(records) OVER of_source AS share,
           first_time > arg_max(last_time, (records, last_time)) OVER of_source + INTERVAL 1 YEAR
               OR last_time < arg_max(first_time, (records, last_time)) OVER of_source - INTERVAL 1 YEAR AS is_far
    FROM stretches
    WINDOW of_source AS (PARTITION BY source)
)
SELECT source, min(first_time) AS first_time, max(last_time) AS last_time
FROM judged
-- One person's transcripts often have long pauses.
WHERE share > CASE WHEN is_far THEN 0.25 WHEN source = 'claude-code' THEN 0 ELSE 0.01 END
GROUP BY source;

CREATE OR REPLACE MACRO _is_stray(of_source, at_time) AS coalesce(
    at_time < (SELECT p.first_time FROM _periods AS p WHERE p.source = of_source)
        OR at_time > (SELECT p.last_time FROM _periods AS p WHERE p.source = of_source),
    false
);
