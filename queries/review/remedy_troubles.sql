-- When each tool's remedies first and last failed, and took long. An authority's no is no failure.
-- `external` is the one that most of those attempts spent their time on, if there is such a one.
WITH troubled AS (
    SELECT row_number() OVER () AS attempt, _trace_hex(trace) AS trace_id, _timestamp(time_ns) AS time, time_ns, duration_s, tool, trouble
    FROM _remedies, (VALUES ('failing'), ('waiting')) AS troubles(trouble)
    WHERE if(trouble = 'failing', outcome <> 'executed' AND answer IS DISTINCT FROM 'refused', duration_s >= _long_wait_s())
      AND _selected($scope, time, resource_id, policy_id, tool)
), asked AS (
    SELECT t.attempt, t.tool, t.trouble, t.time, arg_max(x.name, (x.duration_s, x.name)) AS external
    FROM troubled AS t
    LEFT JOIN external_calls AS x
        ON x.trace_id = t.trace_id AND (t.time_ns::HUGEINT - x.time_ns) / 1e9 BETWEEN -1 AND t.duration_s + 1
    GROUP BY ALL
), counted AS (
    SELECT *, count(*) OVER (PARTITION BY tool, trouble, external) / count(*) OVER (PARTITION BY tool, trouble) AS share
    FROM asked
)
SELECT tool, trouble, min(time) AS first_time, max(time) AS last_time, min(external) FILTER (share > 0.5) AS external
FROM counted
GROUP BY ALL;
