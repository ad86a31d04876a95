-- Resources that stand for several processes, whose counters Prometheus has mixed into one series.
--
-- The sign is a counter that falls twice in quick succession, each time from and to a count that has grown.
-- A process that restarts takes long to regain its count. Two that take turns are back at once.
CREATE OR REPLACE TABLE _shared_series AS
WITH samples AS (
    SELECT stream, source, resource_id, time_ns, running_total,
           row_number() OVER series AS position, lag(running_total) OVER series AS fell_from
    FROM _metric_increments
    WHERE start_ns IS NULL AND time_ns IS NOT NULL AND running_total IS NOT NULL
      AND (starts_with(name, 'appa.') OR starts_with(name, 'awp.'))
    WINDOW series AS (PARTITION BY stream, source ORDER BY time_ns, running_total)
), falls AS (
    SELECT *, lag({position: position, time_ns: time_ns, fell_from: fell_from, fell_to: running_total})
                  OVER (PARTITION BY stream, source ORDER BY position) AS earlier
    FROM samples
    WHERE running_total > 0 AND running_total < fell_from
)
SELECT DISTINCT source, resource_id
FROM falls
WHERE (position - earlier.position <= 4 OR (time_ns - earlier.time_ns) / 1e9 <= 180)
  AND fell_from >= earlier.fell_from AND running_total >= earlier.fell_to;
