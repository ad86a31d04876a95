-- Exact quantiles of the time that decisions took, whatever their outcome. APPA's own time is what is
-- left of a check without its external calls. Sums are of whole microseconds, so their order is of no account.
WITH grouped AS (
    SELECT COLUMNS('^by_'), _by($by, 'tool', tool) AS by_tool, _by($by, 'outcome', outcome) AS by_outcome,
           _by($by, 'depth', depth) AS by_depth,
           _by($by, 'depth_band', 1::BIGINT << floor(log2(depth))::BIGINT) AS by_depth_band,
           count(*) AS checks, nullif(count(DISTINCT conversation), 0) AS conversations, count(duration_s) AS timed,
           quantile_cont(duration_s, [0.5, 0.95, 0.99]) AS total, max(duration_s) AS max_s,
           quantile_cont(duration_s - least(external_s, duration_s), [0.5, 0.95]) FILTER (external_s IS NOT NULL) AS own,
           CASE WHEN count(external_s) > 0 THEN count(*) FILTER (external_s > 0) END AS external_checks,
           quantile_cont(external_s, 0.95) FILTER (external_s > 0) AS external_p95_s,
           -- least() skips NULL, so a check with no duration must be left out here too.
           sum((least(external_s, duration_s) * 1e6)::BIGINT) FILTER (external_s IS NOT NULL AND duration_s IS NOT NULL)
               / nullif(sum((duration_s * 1e6)::BIGINT) FILTER (external_s IS NOT NULL), 0) AS external_share
    FROM _split('_decisions', $by)
    WHERE producer = $producer AND _selected($scope, time, resource_id, policy_id, tool)
    GROUP BY ALL
)
SELECT COLUMNS('^by_'), checks, conversations, timed,
       total[1] AS p50_s, total[2] AS p95_s, total[3] AS p99_s, max_s, own[1] AS own_p50_s, own[2] AS own_p95_s,
       external_checks, external_p95_s, external_share
FROM grouped;
