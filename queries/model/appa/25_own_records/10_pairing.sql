-- Telemetry, the stderr log and the event log share no id of a record. These macros pair their rows one to one.
-- Each takes the name of a table with the columns `id`, `key`, `is_own` (true on one side) and one more.

-- The nth row of one side with the nth of the other, among those of one key, in the order of `place`.
CREATE OR REPLACE MACRO _paired_in_order(sightings) AS TABLE
    SELECT max(id) FILTER (is_own) AS own_id, max(id) FILTER (NOT is_own) AS other_id
    FROM (
        SELECT id, key, is_own, row_number() OVER (PARTITION BY key, is_own ORDER BY place, id) AS nth
        FROM query_table(sightings)
    )
    GROUP BY key, nth
    HAVING count(*) = 2;

-- The same within each burst of `time_ns`. The runtime reads the clock anew for each copy of an event, and
-- back ends round, so equal events have near times. A second with no row of the key ends a burst.
CREATE OR REPLACE MACRO _paired_in_time(sightings) AS TABLE
    WITH marked AS (
        SELECT *, time_ns - lag(time_ns) OVER (PARTITION BY key ORDER BY time_ns) > 1000000000 AS starts_burst
        FROM query_table(sightings)
        WHERE key IN (SELECT key FROM query_table(sightings) WHERE NOT is_own)  -- most stores have only one side
    ), in_bursts AS (
        SELECT id, is_own, time_ns AS place,
               hash(key, count(*) FILTER (starts_burst) OVER (PARTITION BY key ORDER BY time_ns)) AS key
        FROM marked
    )
    FROM _paired_in_order('in_bursts');

-- Only telemetry from the time of the stderr log can be a copy of one of its lines.
CREATE OR REPLACE MACRO _during_stderr(at_ns) AS
    at_ns BETWEEN (SELECT min(time_ns) - 1000000000::UBIGINT FROM raw_stderr_lines WHERE time_ns > 1000000000)
              AND (SELECT max(time_ns) + 1000000000::UBIGINT FROM raw_stderr_lines);
