-- For each kind of failure, the external that had just left a call unanswered in most of its cases.
WITH chosen AS (
    SELECT row_number() OVER () AS failure, trace_id, time_ns, component, error_type
    FROM failures
    WHERE _selected($scope, time, resource_id, policy_id, tool)
), explained AS (
    SELECT f.failure, f.component, f.error_type, min(x.name) AS external
    FROM chosen AS f
    LEFT JOIN (FROM external_calls WHERE outcome = 'no_answer') AS x
        ON x.trace_id = f.trace_id AND f.component = 'policy_check' AND abs(f.time_ns::HUGEINT - x.time_ns) < 60e9
    GROUP BY ALL
)
SELECT component, error_type, external
FROM explained
GROUP BY component, error_type, external
QUALIFY external IS NOT NULL AND count(*) > sum(count(*)) OVER (PARTITION BY component, error_type) / 2;
