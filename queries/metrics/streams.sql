-- The total of each metric stream, per $period (hour, day, week or NULL),
-- for the instruments in $names (NULL: all).
-- Copies from different sources are all listed: the caller takes one source and never adds them up.
WITH selected AS MATERIALIZED (
    SELECT *, date_trunc($period::VARCHAR, time) AS period
    FROM _metric_increments
    WHERE ($names::VARCHAR[] IS NULL OR list_contains($names::VARCHAR[], name))
      AND _selected($scope, time, resource_id, NULL, NULL)
),
bucket_totals AS (
    SELECT stream, source, period, bounds, bucket.sign, bucket.scale, bucket.index, sum(bucket.n) AS n
    FROM (SELECT stream, source, period, bounds, unnest(buckets) AS bucket FROM selected WHERE amount <> 0)
    GROUP BY ALL
),
buckets AS (
    SELECT stream, source, period, list(struct_pack(bounds, sign, scale, index, n)) AS buckets
    FROM bucket_totals
    GROUP BY ALL
),
totals AS (
    SELECT stream, source, period, is_level, min(name) AS name, min(type) AS type, min(unit) AS unit,
           max(resource_id) AS resource_id, min(attributes) AS attributes,
           fsum(amount ORDER BY time_ns, start_ns, amount) AS amount,
           coalesce(fsum(amount ORDER BY time_ns, start_ns, amount) FILTER (is_opening), 0) AS opening,
           CASE WHEN bool_and(sum IS NOT NULL OR amount = 0)
                THEN coalesce(fsum(sum ORDER BY time_ns, start_ns, sum), 0) END AS sum,
           arg_max(struct_pack(amount, quantiles, quantile_values),
                   (coalesce(time_ns, 0), coalesce(start_ns, 0), amount)) AS latest,
           count(*) AS points, count(*) - count(time_ns) AS untimed_points, count(DISTINCT coalesce(start_ns, 0)) AS starts,
           _timestamp(min(time_ns)) AS first_time, _timestamp(max(time_ns)) AS last_time,
           coalesce(max(zero_threshold), 0) AS zero_threshold,
           bool_or(start_unknown) AS start_unknown, bool_or(temporality_unknown) AS temporality_unknown
    FROM selected
    GROUP BY stream, source, period, is_level
)
SELECT totals.* EXCLUDE (resource_id), coalesce(named, MAP {}) AS resource, coalesce(buckets.buckets, []) AS buckets,
       NOT is_level AND EXISTS (
           FROM _shared_series AS shared
           WHERE shared.source = totals.source AND shared.resource_id IS NOT DISTINCT FROM totals.resource_id
       ) AS is_shared
FROM totals
LEFT JOIN _resources USING (resource_id)
LEFT JOIN buckets
    ON totals.stream = buckets.stream AND totals.source = buckets.source
   AND totals.period IS NOT DISTINCT FROM buckets.period
ORDER BY name, totals.stream, totals.source, totals.period, is_level;
