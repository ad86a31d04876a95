-- What each metric point adds to its stream, so that any set of these rows can be summed.
--
-- A delta point adds itself. A cumulative point adds its rise over the point before it in its run: the
-- points of one stream with one start time. The first of a run counts in full, as does one after a fall,
-- which is the only sign of a restart where there is no start time. An unknown temporality is read as
-- cumulative, which is also right for delta points, as each of those has a start of its own.
--
-- Where the files begin while a process is running, its first point holds all that it had counted by then. That is
-- part of its total, but of no known time, so no period includes it.

-- The buckets of an exponential histogram, each count multiplied by `factor`.
CREATE OR REPLACE MACRO _exponential_side(sign, scale, first, counts, factor) AS list_transform(
    coalesce(counts, []),
    lambda n, i: {sign: sign, scale: coalesce(scale, 0), index: coalesce(first, 0) + i - 1, n: factor * n::DOUBLE}
);
CREATE OR REPLACE MACRO _exponential_buckets(p, factor) AS
    _exponential_side(1, p.scale, p.positive_offset, p.positive_counts, factor)
    || _exponential_side(-1, p.scale, p.negative_offset, p.negative_counts, factor)
    || _exponential_side(0, 0, 0, [coalesce(p.zero_count, 0)], factor);

CREATE OR REPLACE TABLE _metric_increments AS
WITH points AS (
    SELECT p.stream, p.name, p.type, p.unit, p.temporality, p.attributes, p.origin_id, p.source_id, p.start_ns, p.time_ns,
           o.service, o.env, o.resource_id, p.zero_threshold, p.quantiles, p.quantile_values,
           CASE WHEN o.format IN ('prometheus-json', 'prometheus-text') THEN o.format ELSE 'otlp' END AS source,
           p.temporality IS NOT DISTINCT FROM 'delta' AS is_delta,
           p.type = 'gauge' OR (p.type = 'sum' AND NOT is_delta AND p.monotonic IS NOT TRUE) AS is_level,
           -- `amount` is a number's value, or a distribution's count.
           CASE WHEN p.type IN ('gauge', 'sum') THEN p.value
                ELSE coalesce(p.count::DOUBLE, list_sum(p.bucket_counts)::DOUBLE) END AS amount,
           CASE WHEN isfinite(p.sum) THEN p.sum END AS sum,
           CASE WHEN len(p.bucket_counts) = len(p.bounds) + 1 THEN p.bounds END AS bounds,
           CASE WHEN len(p.bucket_counts) = len(p.bounds) + 1 THEN p.bucket_counts::DOUBLE[] END AS counts,
           CASE WHEN p.type = 'exponential_histogram' THEN struct_pack(
               p.scale, p.zero_count, p.positive_offset, p.positive_counts, p.negative_offset, p.negative_counts
           ) END AS exponential
    FROM raw_metric_points AS p
    JOIN _origins AS o USING (origin_id)
    WHERE coalesce(p.flags, 0) & 1 = 0
),
valued AS (
    SELECT * FROM points
    WHERE isfinite(amount)
      -- Ingest rejects these, but an older store may hold them.
      AND (is_level OR amount BETWEEN 0 AND 1e12 OR split_part(name, '.', 1) NOT IN ('appa', 'acp', 'awp'))
    -- A snapshot without a time has no place among timed points.
    QUALIFY time_ns IS NOT NULL OR count(time_ns) OVER (PARTITION BY stream, source) = 0
),
paired AS (
    SELECT *,
           lag({amount: amount, sum: sum, bounds: bounds, counts: counts, exponential: exponential})
               OVER (PARTITION BY stream, source, start_ns ORDER BY time_ns, amount, sum, counts) AS previous,
           min(time_ns) OVER (PARTITION BY origin_id) AS files_begin_ns,
           min(time_ns) OVER (PARTITION BY origin_id, source_id) AS own_file_begins_ns,
           min(time_ns) OVER (PARTITION BY origin_id, start_ns, CASE WHEN start_ns IS NULL THEN name END)
               AS first_export_ns
    FROM valued
),
based AS (
    SELECT *,
           NOT is_delta AND NOT is_level AND previous IS NULL AS is_first,
           is_first AND coalesce(start_ns = time_ns, false) AS start_unknown,
           time_ns IS NOT NULL AND coalesce(
               amount < previous.amount OR bounds <> previous.bounds
               OR list_bool_or(list_transform(counts, lambda n, i: n < previous.counts[i])), false
           ) AS fell,
           -- What the point is measured from; NULL where it counts in full.
           CASE WHEN start_unknown
                THEN {amount: amount, sum: sum, bounds: bounds, counts: counts, exponential: exponential}
                WHEN NOT (is_delta OR is_level OR fell) THEN previous END AS base
    FROM paired
)
SELECT stream, source, name, type, unit, attributes, service, env, resource_id, start_ns, time_ns,
       is_level, start_unknown,
       temporality IS NULL AND type NOT IN ('gauge', 'summary') AS temporality_unknown,
       -- The first export in the files of a process that was running already: it holds earlier events.
       is_first AND coalesce(start_ns < files_begin_ns, true) AND time_ns IS NOT DISTINCT FROM first_export_ns
           AS is_opening,
       CASE WHEN NOT is_opening OR based.amount = 0 OR _seconds(start_ns, time_ns) <= 300
                 -- Prometheus had scraped the process before, and the series was not there yet.
                 OR (start_ns IS NULL AND time_ns > own_file_begins_ns)
            THEN _timestamp(time_ns) END AS time,
       CASE WHEN NOT (is_delta OR is_level) THEN based.amount END AS running_total,
       amount - coalesce(base.amount, 0) AS amount,
       CASE WHEN base IS NULL THEN sum ELSE sum - base.sum END AS sum,
       bounds,
       CASE WHEN type = 'exponential_histogram'
            THEN _exponential_buckets(exponential, 1) || _exponential_buckets(base.exponential, -1)
            WHEN base IS NULL OR base.bounds = bounds
            THEN list_transform(counts, lambda n, i: {sign: 1, scale: 0, index: i - 1, n: n - coalesce(base.counts[i], 0)})
       END.list_filter(lambda bucket: bucket.n <> 0) AS buckets,
       zero_threshold, quantiles, quantile_values
FROM based;
